import json

import pytest

from fixit_pickle.errors import Refusal
from support import toy_rules
from support.trees import findings, rewrite

IGNORE = "# fixit-pickle: ignore"


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    toy_rules.install(monkeypatch)


def lines_found(files):
    return [finding.place.line for finding in findings(files)]


@pytest.mark.parametrize(
    "comment",
    [
        IGNORE,
        f"{IGNORE}[toy]",
        f"{IGNORE} [ other,toy, ] because",
        f"{IGNORE}: it never runs",
        f"{IGNORE} (it never runs)",
        f"# noqa: E731  {IGNORE}[toy]  # why",
        f"{IGNORE}[other] {IGNORE}[toy]",
        "#fixit_pickle:ignore",
    ],
)
def test_hides_the_finding_and_keeps_the_line(comment):
    code = f"a = bad  {comment}\nb = bad\n"
    assert lines_found(code) == [2]
    assert rewrite(code) == {"train.py": f"a = bad  {comment}\nb = None\n"}


@pytest.mark.parametrize(
    "code",
    [
        f"a = bad  {IGNORE}[other]",
        f"a = bad, '{IGNORE}'",
        f'a = bad, """\n{IGNORE}-file\n"""',
        "a = bad  # fixit-pickle: found this one",
        f"a = bad\n{IGNORE}",
        f"a = bad\n{IGNORE}-file[other]",
    ],
)
def test_hides_nothing(code):
    assert lines_found(code) == [1]


@pytest.mark.parametrize(
    ("code", "left"),
    [
        ("f(  @@\n    bad,\n    bad,\n)\nbad\n", [5]),
        ("f(\n    bad,\n    bad,\n)  @@\nbad\n", [5]),
        ("f(\n    bad,  @@\n    bad,\n)\n", [3]),
        ("f(\n    @@\n    bad,\n    bad,\n)\n", [4]),
        ("f(\n    g(  @@\n        bad,\n    ),\n    bad,\n)\n", [5]),
        ("f(\n    lambda: (\n        1  @@\n    ),\n    bad,\n)\n", [5]),
        ("bad\n@@\n# more\n\nf(\n    bad,\n)\nbad\n", [1, 8]),
        ("a = bad + \\\n    1  @@\nbad\n", [3]),
        ("a = bad, '''(\n\n'''  @@\nbad\n", [4]),
        ("if (bad or\n        1):  @@\n    bad\n", [3]),
        ("@deco  @@\ndef f():\n    bad\n", [3]),
        ("@deco(\n    bad,\n)\ndef f():  @@\n    bad\n", [5]),
        ("def f():\n    bad  @@\n", [1]),
        ("bad\nbad  @@", [1]),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_what_a_comment_covers(code, left, newline):
    assert lines_found(code.replace("@@", IGNORE).replace("\n", newline).encode()) == left


@pytest.mark.parametrize("comment", [f"{IGNORE}-file", f"{IGNORE}-file[toy]"])
def test_whole_file(comment):
    files = {"a.py": f"bad\n{comment}\nbad\n", "b.py": "bad\n"}
    assert [finding.place.path for finding in findings(files)] == ["b.py"]
    assert rewrite(files) == {**files, "b.py": "None\n"}


@pytest.mark.parametrize(
    "other",
    [
        f"tied  {IGNORE}\n",
        f"quiet  {IGNORE}[toy]",
        f"f(\n  quiet)  {IGNORE}\n",
        f"quiet {IGNORE}-file",
    ],
)
def test_suppressing_a_part_withdraws_the_whole_fix(other):
    files = {"a.py": "tied\n", "b.py": other}
    [finding] = findings(files)
    assert not finding.fixable
    assert "the comment at b.py:" in finding.advice
    assert rewrite(files) == files


def test_a_comment_beside_the_edit_withdraws_nothing():
    files = {"a.py": "tied\n", "b.py": f"quiet\nx = 1  {IGNORE}\nx = 1  {IGNORE}\nquiet\n"}
    assert rewrite(files) == {"a.py": "None\n", "b.py": files["b.py"].replace("quiet", "None")}


def test_a_later_stage_is_not_called_fixable(monkeypatch):
    def check(project):
        first, second, third = (s.value for s in project.modules["train.py"].scope.node.body)
        yield toy_rules.Finding(first, "early", fix=toy_rules.renaming([first]))
        yield toy_rules.Finding(second, "late", fix=toy_rules.renaming([second, third], stage=1))

    toy_rules.install(monkeypatch, toy_rules.Rule("toy", "", check))
    assert [f.fixable for f in findings(f"a\nb\nc  {IGNORE}\n")] == [True, False]


def notebook(*cells):
    return {"n.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": c} for c in cells]})}


def test_notebook():
    files = notebook(f"%matplotlib inline\nbad  {IGNORE}\n{IGNORE}", "bad", f"{IGNORE}\nbad")
    assert [str(finding.place) for finding in findings(files)] == ["n.ipynb:cell 2:1"]
    assert findings(notebook("bad", f"{IGNORE}-file")) == []


@pytest.mark.parametrize(
    ("comment", "message"),
    [
        (f"{IGNORE}[other, toi]", "unknown rule 'toi'; did you mean 'toy'?"),
        (f"{IGNORE}[]", "name the rules in brackets"),
        (f"{IGNORE}[toy", "name the rules in brackets"),
        (f"{IGNORE}=toy", "name the rules in brackets"),
        ("# fixit-pickle: ingore", "did you mean 'ignore'?"),
        ("# fixit-pickle: ignore_file", "did you mean 'ignore-file'?"),
        ("# fixit-pickle: noqa", "unknown directive 'noqa'"),
    ],
)
def test_a_mistake_stops_the_run(comment, message):
    with pytest.raises(Refusal) as refusal:
        findings(f"x = 1\nbad  {comment}\n")
    assert str(refusal.value).startswith("train.py:2: ")
    assert message in str(refusal.value)
