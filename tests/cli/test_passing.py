"""Which skipped paths make `check` fail."""

import json
import sys

import pytest

import fixit_pickle
from support.trees import write_files

TABLE = "[tool.fixit-pickle]\n"
CELLS = [{"cell_type": "code", "source": source} for source in ("x = 1", "print 1")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lib/old.py", "print 1"),
        ("wide.py", "x = 1".encode("utf-16")),
        ("script", "#!/usr/bin/env python\nprint 1"),
        ("broken.ipynb", "{"),
        ("partly.ipynb", json.dumps({"cells": CELLS})),
    ],
)
def test_source_that_was_not_analysed_fails_until_it_is_excluded(tmp_path, name, text):
    write_files(tmp_path, {name: text, "fine.py": "", "setup.py": ""})
    report = fixit_pickle.check(tmp_path, fail_on="error")
    assert (report.fails, report.unread) == (True, (name,))
    assert not fixit_pickle.check(tmp_path / "fine.py").fails
    write_files(tmp_path, {"pyproject.toml": f'{TABLE}exclude = ["{name}"]'})
    assert not fixit_pickle.check(tmp_path).fails
    assert not fixit_pickle.check(tmp_path / name, tmp_path / "fine.py").fails


def test_what_is_left_out_on_purpose_is_named_and_passes(tmp_path):
    nested = {"sub/.git/HEAD": "", "own/pyproject.toml": TABLE + 'ignore = ["main-guard"]'}
    write_files(tmp_path, {**nested, "sub/a.py": "print 1", "own/a.py": ""})
    report = fixit_pickle.check(tmp_path)
    assert ([each.path for each in report.skipped], report.fails) == (["own", "sub"], False)


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_a_link_fails_only_if_it_stands_for_a_source_file(tmp_path):
    root = write_files(tmp_path, {"repo/setup.py": "", "images/a.png": ""}) / "repo"
    (root / "data").symlink_to(tmp_path / "images")
    (root / "gone.py").symlink_to("nowhere.py")
    report = fixit_pickle.check(root)
    assert (len(report.skipped), report.unread) == (2, ("gone.py",))


def test_each_project_is_judged_by_its_own_setting(tmp_path):
    advice = "import torch\ndef f(x): torch.utils.data.DataLoader(x, num_workers=4)\n"
    settings = {"lax/pyproject.toml": TABLE + 'fail-on = "error"'}
    write_files(tmp_path, {"lax/a.py": advice, "strict/a.py": "", **settings})
    assert not fixit_pickle.check(tmp_path / "lax", tmp_path / "strict").fails
    write_files(tmp_path, {"strict/a.py": advice})
    assert fixit_pickle.check(tmp_path / "lax", tmp_path / "strict").fails
    with pytest.raises(fixit_pickle.Refusal, match="unknown severity 'errors'"):
        fixit_pickle.check(tmp_path, fail_on="errors")
