"""Old git, and git as Git for Windows sets it up."""

import shutil
import sys

import pytest

from support.commands import git, make_repo, tool
from support.samples import DATASET, PROJECT, assert_refused, is_rewritten, state_of, succeeds


def git_that_says(folder, version):
    """The environment for the real git under another version."""
    (folder / "git").write_text(
        f'#!/bin/sh\ncase "$*" in *" version") echo "git version {version}";;\n'
        f'*) exec "{shutil.which("git")}" "$@";; esac\n'
    )
    (folder / "git").chmod(0o755)
    return {"PATH": str(folder)}


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for git is a shell script")
def test_an_old_git_is_refused_only_where_it_is_needed(tmp_path):
    root, work = make_repo(tmp_path / "repo", PROJECT), tmp_path / "work"
    env, saying = git_that_says(tmp_path, "2.9.5"), ["is git 2.9; install git 2.25 or later"]
    assert_refused(root, "apply", root, saying=[*saying, "--no-commit"], env=env)
    assert_refused(root, "bulk", root, "--dry-run", "--workdir", work, saying=saying, env=env)
    assert not work.exists()
    succeeds("apply", root, "--no-commit", env=env)
    succeeds("undo", root, env=env)
    succeeds("apply", root, env=git_that_says(tmp_path, "2.25.0.windows.1"))


def test_a_checkout_with_the_settings_of_git_for_windows(tmp_path):
    data = f"# coding: latin-1\n# é\n{DATASET}".encode("latin-1")
    settings = ("autocrlf=true", "fileMode=false", "symlinks=false", "ignoreCase=true")
    origin, root = make_repo(tmp_path / "origin", {"data.py": data}), tmp_path / "copy"
    git(tmp_path, "clone", "-q", *(f"-ccore.{each}" for each in settings), origin, root)
    before = state_of(root)
    tool("diff", root, "--output", tmp_path / "patch")
    git(root, "apply", "--check", tmp_path / "patch")
    succeeds("apply", root)
    written = (root / "data.py").read_bytes()
    assert is_rewritten(root / "data.py") and written.count(b"\n") == written.count(b"\r\n")
    assert git(root, "status", "--porcelain") == ""
    assert "\r" not in git(root, "cat-file", "blob", "HEAD:data.py")
    succeeds("undo", root)
    assert state_of(root) == before
