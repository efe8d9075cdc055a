import json
from dataclasses import replace

import pytest
import typer
from sarif_pydantic import Sarif

import fixit_pickle
from fixit_pickle.output import formats
from fixit_pickle.output.sarif import sarif_log
from fixit_pickle.output.text import finding_text
from fixit_pickle.plugin import Finding
from support import toy_rules
from support.trees import findings, write_files

NOTEBOOK = json.dumps({"cells": [{"cell_type": "code", "source": "\nf = lambda: 0"}]})
FILES = {
    ".git/HEAD": "",
    "train.py": "quiet\n",
    "src/50%, é.py": "x = 'é', tied\n",
    "src/n.ipynb": NOTEBOOK,
    "src/old.py": "(\n",
}


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    toy_rules.install(monkeypatch)


@pytest.fixture
def report(tmp_path):
    return fixit_pickle.check(write_files(tmp_path, FILES) / "src")


def unknown_keys(value):
    """The typed model keeps the keys that SARIF does not define, where a schema would refuse."""
    if isinstance(value, list):
        return [key for item in value for key in unknown_keys(item)]
    if not hasattr(value, "model_extra"):
        return []
    return [*value.model_extra, *unknown_keys([field for _, field in value])]


def edges(region):
    return region.start_line, region.start_column, region.end_line, region.end_column


def test_sarif(report, tmp_path):
    log = Sarif.model_validate(sarif_log(report.relative_to(tmp_path), [toy_rules.TOY], "1.0"))
    # Both are in the standard; the model lacks them.
    assert unknown_keys(log) == ["columnKind", "toolExecutionNotifications"]
    assert log.version == "2.1.0"
    [run] = log.runs
    tied, in_notebook = run.results
    assert run.tool.driver.rules[tied.rule_index].id == tied.rule_id == "toy"
    where = tied.locations[0].physical_location
    assert where.artifact_location.uri == "src/50%25%2C%20%C3%A9.py"
    assert edges(where.region) == (1, 10, 1, 14)
    assert tied.message.text.splitlines()[:2] == ["is tied", "[train.py:1](1): read here"]
    [step] = tied.related_locations
    assert step.physical_location.artifact_location.uri == "train.py"
    assert (step.id, step.message.text) == (1, "read here")
    assert in_notebook.message.text == "Cell 1, line 2: is a function\nMove it."
    [skipped] = run.invocations[0].toolExecutionNotifications
    assert skipped["message"]["text"].startswith("Skipped src/old.py")
    assert skipped["level"] == "error"


def sarif_results(root, files):
    report = fixit_pickle.check(write_files(root, files))
    return Sarif.model_validate(sarif_log(report, [toy_rules.TOY], "1.0")).runs[0].results


def fingerprints(root, files):
    return [r.partial_fingerprints["primaryLocationLineHash"] for r in sarif_results(root, files)]


def test_a_region_holds_an_expression_but_only_the_first_line_of_a_block(tmp_path):
    results = sarif_results(tmp_path, "def f():\n    return lambda: (\n        'é'), 1\n")
    regions = [edges(each.locations[0].physical_location.region) for each in results]
    assert regions == [(1, 1, 1, 9), (2, 12, 3, 13)]


def test_a_file_name_makes_no_link_of_its_own(tmp_path):
    [result] = sarif_results(tmp_path, {"a.py": "tied", "b](2)[.py": "quiet"})
    assert r"[b\](2)\[.py:1](1): read here" in result.message.text


def test_fingerprints_are_distinct_and_survive_a_move(tmp_path):
    code = "x = bad, bad\n" + f"y = bad  # {'.' * 100}\n" * 2

    def files(above, line_end):
        cells = [{"cell_type": "code", "source": text} for text in (above, "bad", "bad", code)]
        script = (above + code).replace("\n", line_end).encode()
        return {"a.py": script, "n.ipynb": json.dumps({"cells": cells})}

    found = fingerprints(tmp_path, files("", "\n"))
    assert len(set(found[:4])) == 4 and len(set(found[4:])) == 6
    assert fingerprints(tmp_path, files("import os\n\n", "\r\n")) == found


def test_a_fingerprint_is_the_one_that_github_computes(tmp_path, monkeypatch):
    """The hashes are those of the upload action's own tests."""
    toy_rules.install(monkeypatch, replace(toy_rules.TOY, check=every_name))
    hashes = "271789c17abda88f:1 54703d4cd895b18:1 180aee12dab6264:1 a23a3dc5e078b07b:1"
    assert fingerprints(tmp_path, b"a\nb\nc\nd") == hashes.split()


def every_name(project):
    return [Finding(each, "is here") for each in project.modules["train.py"].scope.node.body]


def test_github_paths_start_at_the_repository_and_are_escaped(report):
    tied, in_notebook, skipped = formats.as_github(report).splitlines()
    assert tied == (
        "::error title=fixit-pickle (toy),file=src/50%25%2C é.py,line=1,col=10::"
        "src/50%25, é.py:1:10: toy is tied%0A-> train.py:1: read here%0A"
        "Fixable by `fixit-pickle apply`."
    )
    assert "file=src/n.ipynb::src/n.ipynb:cell 1:2:5: toy" in in_notebook
    assert skipped.startswith("::error title=fixit-pickle,file=src/old.py::skipped")


def test_json(report):
    data = json.loads(formats.as_json(report))
    assert data["version"] == 1
    assert data["findings"][0] == {
        "rule": "toy",
        "severity": "error",
        "path": "50%, é.py",
        "line": 1,
        "column": 10,
        "message": "is tied",
        "fixable": True,
        "advice": None,
        "evidence": [{"path": "../train.py", "line": 1, "note": "read here"}],
    }
    assert (data["findings"][1]["cell"], data["findings"][1]["line"]) == (1, 2)
    assert [each["path"] for each in data["skipped"]] == data["unread"] == ["old.py"]


def test_terminal_paths_start_at_the_current_folder(report, tmp_path, monkeypatch):
    assert formats.for_terminal(report).skipped[0].path == "old.py"
    monkeypatch.chdir(tmp_path)
    assert formats.for_terminal(report).skipped[0].path == "src/old.py"


@pytest.mark.parametrize(
    ("line", "shown", "cells"),
    [
        ("\tx = bad", "x = bad", 4),
        (" x = '中文', bad", "x = '中文', bad", 12),
        (" x = '\x1b[2J', bad", "x = '\\x1b[2J', bad", 15),
        (" x = " + "1, " * 200 + "bad", ("1, " * 200)[-79:] + "bad", 79),
    ],
)
def test_the_caret_stands_under_the_finding(line, shown, cells):
    [finding] = findings(f"if x:\n{line}\n".encode())
    _, source, caret, *_ = finding_text(finding).splitlines()
    assert source == f"  {typer.style('2 |', fg='blue')} {shown}"
    assert caret.endswith(f"m {' ' * cells}{typer.style('^', fg='red', bold=True)}")
