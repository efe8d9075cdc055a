import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from fixit_pickle.bulk.entry import Entry
from fixit_pickle.bulk.pull_request import body_for, is_outdated
from fixit_pickle.bulk.report import check_report_folder, write_report
from fixit_pickle.errors import Refusal

VERSION_1 = Path(__file__).with_name("fixtures") / "report-v1.json"
CHANGED, FAILED = (Entry(**data) for data in json.loads(VERSION_1.read_text())["repos"])
MARKUP = '</template></pre>"><img src=x> `[a](b) ``@ada #1 www.example.com *b* :tada:\n# h \udcff'


def filled_with(text):
    finding = {"rule": text, "path": text, "line": 1, "message": text, "advice": text}
    rewrite = {"rule": text, "subject": text, "paths": [text], "descriptions": [text]}
    return replace(
        CHANGED,
        **dict.fromkeys(["name", "url", "reason", "base_branch", "diff"], text),
        rewrites=[rewrite | {"findings": [finding]}],
        left=[finding],
        skipped=[{"path": text, "reason": text}],
    )


def elements(text):
    found, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, pairs: found.add((tag, *(name for name, _ in pairs)))
    parser.feed(text)
    return found


def page_of(folder, *entries):
    write_report(folder, entries)
    return (folder / "index.html").read_text()


def test_a_version_1_report_is_still_what_is_written(tmp_path):
    shutil.copy(VERSION_1, tmp_path / "report.json")
    check_report_folder(tmp_path)
    page = page_of(tmp_path, CHANGED, FAILED)
    assert json.loads((tmp_path / "report.json").read_text()) == json.loads(VERSION_1.read_text())
    for text in ("2 repositories", "1 rewritten, 1 left, in 1 repository", "+x = None", "by hand"):
        assert text in page
    assert re.findall(r'(?:href|src)="(.*?)"', page) == [CHANGED.pull_request["url"]]
    check_report_folder(tmp_path)


@pytest.mark.parametrize(
    ("name", "text"),
    [("index.html", "<h1>Ours"), ("report.json", "[]"), ("report.json", '{"version": 2, "repos":')],
)
def test_replaces_no_file_but_a_report(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(Refusal, match="choose another folder"):
        check_report_folder(tmp_path)
    with pytest.raises(Refusal, match="not a writable folder"):
        check_report_folder(tmp_path / name / "below")


def test_names_and_code_stay_text_in_the_page(tmp_path):
    plain = page_of(tmp_path, filled_with("`x`"))
    assert elements(page_of(tmp_path, filled_with(MARKUP))) == elements(plain)
    link = {"number": 1, "url": "javascript:void(0)", "state": "open"}
    assert "href" not in page_of(tmp_path, replace(CHANGED, pull_request=link))


def test_a_huge_diff_is_cut_in_the_page_alone(tmp_path):
    diff = "+line\n" * 200_000
    page = page_of(tmp_path, replace(CHANGED, diff=diff))
    assert "cut short" in page
    assert len(page) < len(diff) / 2
    assert json.loads((tmp_path / "report.json").read_text())["repos"][0]["diff"] == diff


@pytest.mark.parametrize("text", [MARKUP, "`a``@ada`", "\\`@ada`", "a`", "`a`` `*b*", "` `@ada"])
def test_names_and_code_stay_text_in_a_pull_request(text):
    rendered, plain = (MarkdownIt().render(body_for(filled_with(each))) for each in (text, "x"))
    assert elements(rendered) == elements(plain)
    assert not re.search(r"@|#1|www|:tada", re.sub(r"<code>.*?</code>", "", rendered))


def test_a_long_body_fits_and_an_edited_one_is_kept():
    body = body_for(replace(CHANGED, rewrites=CHANGED.rewrites * 5000, left=CHANGED.left * 5000))
    assert len(body) < 65_536
    assert "Do it by hand." in body
    assert not is_outdated(body.replace("\n", "\r\n"), body)
    assert is_outdated(body, body_for(CHANGED))
    assert not is_outdated(body.replace("[ ]", "[x]", 1), body_for(CHANGED))


DRIVE = """<script>
const texts = (query) => [...document.querySelectorAll(query)].map((x) => x.textContent);
const rows = () => texts("tbody:not([hidden]) th");
const set = (box, value) => { box.value = value; box.dispatchEvent(new Event("input")); };
const seen = [];
for (const _ of "12") { document.querySelector("th.number button").click(); seen.push(rows()); }
for (const [id, value] of [["name", "A"], ["status", "failed"], ["rule", "probe"]]) {
  set(document.getElementById(id), value); seen.push(rows()); set(document.getElementById(id), "");
}
document.querySelector("[data-status=changed] button").click();
seen.push(texts(".diff .added"));
document.title = JSON.stringify(seen);
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_table_sorts_filters_and_opens(tmp_path):
    entries = [
        replace(CHANGED, name=name, rewrites=CHANGED.rewrites * n)
        for name, n in (("a", 2), ("b", 10))
    ]
    page = page_of(tmp_path, *entries, replace(FAILED, name="c"))
    # Lets the test's script in, while the page's own must still match its digest.
    page = page.replace("script-src", "script-src 'nonce-test'")
    (tmp_path / "index.html").write_text(page + DRIVE.replace("<script", "<script nonce=test"))
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom
        --disable-background-networking --disable-component-update""".split()
    flags += [f"--user-data-dir={tmp_path}/profile", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, (tmp_path / "index.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=300).stdout
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1]))
    assert seen == [[*"bac"], [*"cab"], ["a"], ["c"], [*"ab"], ["+x = None"]]
