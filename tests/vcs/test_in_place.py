"""Rewriting without commits, and the record that makes it reversible."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import pytest

from support.commands import git, make_repo
from support.samples import (
    FAULTY,
    PROJECT,
    append,
    assert_refused,
    files_of,
    is_rewritten,
    state_of,
    succeeds,
)
from support.trees import write_files

NO_GIT = {"PATH": ""}
VERSION_1 = Path(__file__).with_name("undo_record_v1")


@contextlib.contextmanager
def rewritten_then_undone(root, *flags, env=None):
    before = state_of(root)
    assert "in place" in succeeds("apply", root, *flags, env=env).stdout
    for path in FAULTY:
        assert is_rewritten(root / path)
        assert (root / f".fixit-pickle/0001/originals/{path}.orig").exists()
    yield
    succeeds("undo", root, env=env)
    assert state_of(root) == before
    assert not (root / ".fixit-pickle").exists()


def test_folder_without_git_needs_no_git(tmp_path):
    with rewritten_then_undone(write_files(tmp_path, PROJECT), env=NO_GIT):
        assert not (tmp_path / ".git").exists()


@pytest.mark.parametrize("pattern", ["downloads/", "downloads/*", "/downloads/project"])
def test_folder_that_the_enclosing_repository_ignores(tmp_path, pattern):
    make_repo(tmp_path, {".gitignore": pattern})
    with rewritten_then_undone(write_files(tmp_path / "downloads/project", PROJECT)):
        assert git(tmp_path, "status", "--porcelain", "--branch") == "## main"


@pytest.mark.parametrize("env", [None, NO_GIT])
def test_no_commit_keeps_uncommitted_edits(tmp_path, env):
    append(make_repo(tmp_path, PROJECT) / "data.py")
    with rewritten_then_undone(tmp_path, "--no-commit", env=env):
        assert (tmp_path / "data.py").read_text().endswith("# later\n")
        status = git(tmp_path, "status", "--porcelain", "--branch").splitlines()
        assert status == ["## main", " M data.py", " M lib/extra.py"]


def test_branch_needs_a_repository(tmp_path):
    write_files(tmp_path, PROJECT)
    assert_refused(tmp_path, "apply", tmp_path, "--branch", "x", saying=["leave --branch out"])


def test_other_name_of_a_hard_link_is_left_alone(tmp_path):
    root = write_files(tmp_path / "project", PROJECT)
    os.link(root / "data.py", tmp_path / "backup.py")
    succeeds("apply", root)
    assert is_rewritten(root / "data.py") and not is_rewritten(tmp_path / "backup.py")


def test_undo_refuses_after_an_edit_or_a_removal_and_survives_a_move(tmp_path):
    root = write_files(tmp_path / "project", PROJECT)
    original = files_of(root)
    succeeds("apply", root)
    rewritten = (root / "lib/extra.py").read_bytes()
    append(root / "lib/extra.py")
    assert_refused(root, "undo", root, saying=["would lose", "lib/extra.py", "originals"])
    (root / "lib/extra.py").unlink()
    assert_refused(root, "undo", root, saying=["lib/extra.py"])
    (root / "lib/extra.py").write_bytes(rewritten)
    moved = root.rename(tmp_path / "moved")
    succeeds("undo", moved)
    assert files_of(moved) == original


@pytest.fixture
def old_record(tmp_path):
    """A folder as the first release left it."""
    root = write_files(tmp_path / "project", {"pkg/train.py": "workers = 2  # rewritten\n"})
    shutil.copytree(VERSION_1 / "in_place", root / ".fixit-pickle/0001")
    return root


def test_version_1_record_of_a_folder_opens(old_record):
    succeeds("undo", old_record)
    assert (old_record / "pkg/train.py").read_bytes() == b"workers = 2\n"


def test_version_1_record_of_a_branch_opens(tmp_path, monkeypatch):
    # With fixed dates, the commits get the ids that the record names.
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "2020-01-01T00:00:00Z")
    original = state_of(make_repo(tmp_path, {"pkg/train.py": "workers = 2\n"}))
    git(tmp_path, "switch", "-c", "fixit-pickle/rewrites")
    write_files(tmp_path, {"pkg/train.py": "workers = 2  # rewritten\n"})
    git(tmp_path, "commit", "-am", "Rewrite")
    shutil.copytree(VERSION_1 / "branch", tmp_path / ".git/fixit-pickle/0001")
    succeeds("undo", tmp_path)
    assert state_of(tmp_path) == original


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 3}, "format version 3"),
        ({"files": []}, "damaged"),
        ({"files": {"../outside.py": {"before": "", "after": ""}}}, "it names ../outside.py"),
    ],
)
def test_record_that_cannot_be_trusted_is_refused(old_record, change, words):
    file = old_record / ".fixit-pickle/0001/record.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    assert_refused(old_record, "undo", old_record, saying=[words])


def test_altered_copy_is_never_restored(old_record):
    append(old_record / ".fixit-pickle/0001/originals/pkg/train.py.orig")
    assert_refused(old_record, "undo", old_record, saying=["pkg/train.py is missing or altered"])
