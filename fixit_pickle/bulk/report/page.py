"""index.html. Every value goes through `_tag`, which escapes whatever is not already markup."""

import base64
import hashlib
import html
import re
from collections.abc import Iterable, Iterator
from importlib.resources import files

from ..entry import Entry, Finding, place
from .totals import PUSH_WORDS, STATUS_WORDS, Totals, counted

GENERATOR = '<meta name="generator" content="fixit-pickle">'
# Characters of diff on the whole page, and the least and most for one repository.
_DIFF_BUDGET, _MIN_DIFF, _MAX_DIFF = 30_000_000, 3_000, 500_000
_COLUMNS = {
    "Repository": "text",
    "Status": "text",
    "Rewritten": "number",
    "Left": "number",
    "Files": "number",
    "Rules": "text",
    "Branch": "text",
}
_BADGES = {"changed": "rewrites", "manual": "findings only"}


class _Markup(str):
    __slots__ = ()


def _tag(name: str, *children: object, **attributes: object) -> _Markup:
    """`name` may be `element.class`. An underscore in an attribute stands for a hyphen."""
    element, *classes = name.split(".")
    pairs = {"class": " ".join(classes), **attributes} if classes else attributes
    shown = "".join(f' {k.replace("_", "-")}="{html.escape(str(v))}"' for k, v in pairs.items())
    inner = "".join(c if isinstance(c, _Markup) else html.escape(str(c), False) for c in children)
    return _Markup(f"<{element}{shown}>{inner}</{element}>")


def page(totals: Totals, entries: Iterable[Entry]) -> Iterator[str]:
    style, script = (
        files(__package__).joinpath(n).read_text("utf-8") for n in ("page.css", "page.js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    yield (
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">{GENERATOR}\n'
        '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; '
        f"style-src 'unsafe-inline'; script-src 'sha256-{digest}'\">\n"
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>fixit-pickle report</title><style>{style}</style></head><body><main>\n"
    )
    yield _overview(totals)
    yield _chart(totals)
    yield _filters(totals)
    headings = (
        _tag(f"th.{kind}", _tag("button", title), scope="col") for title, kind in _COLUMNS.items()
    )
    yield f'<div class="panel scroll"><table>{_tag("thead", _tag("tr", *headings))}\n'
    share = _DIFF_BUDGET // max(totals.statuses["changed"], 1)
    for entry in entries:
        yield _rows(entry, min(max(share, _MIN_DIFF), _MAX_DIFF)) + "\n"
    yield f"</table></div></main><script>{script}</script></body></html>\n"


def _overview(totals: Totals) -> str:
    figures = [
        *((key, totals.statuses[key], words) for key, words in STATUS_WORDS.items()),
        ("open", totals.open_pull_requests, "open pull requests"),
    ]
    cards = (
        _tag(f"li.panel.{kind if number else 'none'}", _tag("b", f"{number:,}"), words)
        for kind, number, words in figures
        if number or kind != "open"
    )
    summary = (
        f"{counted(totals.statuses.total(), 'repository', 'repositories')}. "
        f"{counted(totals.fixed.total(), 'finding')} with a rewrite, "
        f"{totals.left.total():,} left for a person, "
        f"{counted(totals.skipped_files, 'file')} not analysed. The code was read, not run."
    )
    return _tag(
        "header", _tag("h1", "fixit-pickle report"), _tag("p", summary), _tag("ul.cards", *cards)
    )


def _chart(totals: Totals) -> str:
    counts = totals.fixed + totals.left
    if not counts:
        return ""
    most = max(counts.values())
    cells = []
    for rule, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        fixed, left = totals.fixed[rule], totals.left[rule]
        bars = (
            _tag(f"i.{kind}", style=f"width:{100 * number / most:.2f}%")
            for kind, number in (("changed", fixed), ("manual", left))
            if number
        )
        where = counted(totals.affected[rule], "repository", "repositories")
        cells += [
            _tag("code", rule),
            _tag("span.bar", *bars),
            _tag("span.muted", f"{fixed:,} rewritten, {left:,} left, in {where}"),
        ]
    legend = _tag(
        "span.legend", _tag("i.changed"), "rewritten", _tag("i.manual"), "left for a person"
    )
    return _tag("section", _tag("h2", "Findings by rule", legend), _tag("div.panel.chart", *cells))


def _filters(totals: Totals) -> str:
    statuses = [
        _tag("option", _BADGES.get(key, key), value=key)
        for key in STATUS_WORDS
        if totals.statuses[key]
    ]
    rules = [_tag("option", rule) for rule in sorted(totals.affected)]
    search = '<input id="name" type="search" placeholder="Filter by name" aria-label="Name">'
    controls = _tag(
        "div.filters",
        _Markup(search),
        _tag(
            "select",
            _tag("option", "Any status", value=""),
            *statuses,
            id="status",
            aria_label="Status",
        ),
        _tag("select", _tag("option", "Any rule", value=""), *rules, id="rule", aria_label="Rule"),
        _tag("span.muted", id="shown", role="status"),
    )
    return _tag("h2", "Repositories") + controls


def _rows(entry: Entry, diff_limit: int) -> str:
    rules = sorted({finding["rule"] for finding in [*entry.fixed, *entry.left]})
    paths = {path for rewrite in entry.rewrites for path in rewrite["paths"]}
    # A repository that was not analysed has no counts, which is not the same as none.
    numbers = (len(entry.fixed), len(entry.left), len(paths)) if entry.base else ("", "", "")
    summary = _tag(
        "tr.summary",
        _tag("th", _tag("button", entry.name, aria_expanded="false"), scope="row"),
        _tag("td", _tag(f"span.badge.{entry.status}", _BADGES.get(entry.status, entry.status))),
        *(_tag("td.number" if number else "td.number.muted", number) for number in numbers),
        _tag("td", *_remarks(entry, rules)),
        _tag("td", *_publication(entry)),
    )
    # A template costs the browser nothing until its row is opened.
    details = _tag("tr.details", _tag("td", *_details(entry, diff_limit), colspan=len(_COLUMNS)))
    return _tag(
        "tbody",
        summary,
        _tag("template", details),
        data_status=entry.status,
        data_rules=" ".join(rules),
    )


def _remarks(entry: Entry, rules: list[str]) -> Iterator[str]:
    yield from (_tag("code.chip", rule) for rule in rules)
    if entry.reason:
        yield _tag("span.reason", entry.reason)
    elif entry.skipped:
        yield _tag("span.reason", f"{counted(len(entry.skipped), 'file')} not analysed")


def _publication(entry: Entry) -> Iterator[str]:
    if pull := entry.pull_request:
        text = f"#{pull['number']} {pull['state']}"
        is_web = pull["url"].startswith(("https://", "http://"))
        yield _tag("a", text, href=pull["url"], rel="noreferrer") if is_web else text
        yield " "
    if entry.push:
        yield _tag("span.muted", PUSH_WORDS[entry.push])
    elif entry.patch:
        yield _tag("span.muted", "in the clone" if entry.head else "patch only")


def _details(entry: Entry, diff_limit: int) -> Iterator[_Markup]:
    facts = {
        entry.status.capitalize(): entry.reason,
        "Source": entry.url,
        "Based on": entry.base and f"{entry.base_branch or 'HEAD'} at {entry.base[:12]}",
        "Clone": entry.clone,
        "Patch": entry.patch,
    }
    pairs = ((_tag("dt", name), _tag("dd", value)) for name, value in facts.items() if value)
    yield _tag("dl", *(tag for pair in pairs for tag in pair))
    rewrites = [
        _tag(
            "li",
            _tag("code.chip", rewrite["rule"]),
            _tag("b", rewrite["subject"]),
            _tag("p", *_prose(" ".join(rewrite["descriptions"]))),
        )
        for rewrite in entry.rewrites
    ]
    skipped = [
        _tag("li", _tag("code", each["path"]), ": ", each["reason"]) for each in entry.skipped
    ]
    lists = {
        "Left for a person": list(map(_left, entry.left)),
        "Not analysed": skipped,
        "Rewrites": rewrites,
    }
    for title, items in lists.items():
        if items:
            yield _tag("h3", title)
            yield _tag("ul", *items)
    if entry.diff:
        yield _tag("pre.diff", entry.diff[:diff_limit].replace("\r\n", "\n"))
    if len(entry.diff) > diff_limit:
        yield _tag(
            "p.muted", "The diff is cut short here. The patch and report.json have all of it."
        )


def _left(finding: Finding) -> _Markup:
    return _tag(
        "li",
        _tag("code.chip", finding["rule"]),
        _tag("code.place", place(finding)),
        " ",
        *_prose(finding["message"]),
        _tag("p", *_prose(finding.get("advice") or "")),
    )


def _prose(text: str) -> Iterator[str]:
    for index, part in enumerate(re.split(r"`([^`]+)`", text)):
        yield _tag("code", part) if index % 2 else part
