"""After kill -9, a signal or a full disk at any moment, the next run finishes."""

import functools
import itertools
import os
import shutil
import signal
import subprocess
import sys

import pytest

from support.commands import COMMAND, git, make_repo, tool
from support.interruptions import STRIDE, fill_disk, kill, kill_once_rewritten, run_disturbed, send
from support.samples import (
    DATASET,
    FAULTY,
    PROJECT,
    REVIEW,
    append,
    assert_refused,
    files_of,
    is_rewritten,
    state_of,
    succeeds,
)
from support.trees import write_files


def in_place(root):
    return write_files(root, PROJECT)


def on_main(root):
    return make_repo(root, PROJECT)


def on_review_branch(root):
    make_repo(root, PROJECT)
    git(root, "switch", "-c", REVIEW)
    return root


def finish(root, command):
    outcome = run_disturbed(root, command)
    assert outcome.code == 0 or "nothing to undo" in outcome.printed, outcome.printed


def project_files(root):
    return {path: file for path, file in files_of(root).items() if path in PROJECT}


def each_interruption(start, command, disturb, every=1, first=0):
    """A copy of `start` for each act of the command, disturbed just before that act."""
    for at in itertools.count(first, every * STRIDE):
        root = shutil.copytree(start, start.with_name(f"copy{at}"))
        outcome = run_disturbed(root, command, disturb=disturb, at=at)
        if not outcome.was_disturbed:
            assert at >= 8
            return
        yield root, outcome


def assert_each_file_whole(root, *versions):
    now = project_files(root)
    for path in PROJECT:
        assert now[path] in [version[path] for version in versions]


@pytest.mark.parametrize(("make", "every"), [(in_place, 1), (on_main, 1), (on_review_branch, 3)])
def test_apply_killed_at_any_point_is_finished_by_the_next(tmp_path, make, every):
    start = make(tmp_path / "start")
    finished = shutil.copytree(start, tmp_path / "finished")
    finish(finished, "apply")
    old, new = project_files(start), project_files(finished)
    halfway = 0
    for root, outcome in each_interruption(start, "apply", kill, every):
        assert outcome.code not in (0, 1, 2)
        assert_each_file_whole(root, old, new)
        halfway += project_files(root) != old
        finish(root, "apply")
        assert files_of(root) == files_of(finished)
        if make is not in_place:
            assert git(root, "status", "--porcelain", "--branch") == f"## {REVIEW}"
            assert git(root, "rev-list", "--count", "main..") == "2"
    assert halfway


@pytest.mark.parametrize("make", [in_place, on_main])
def test_apply_killed_at_any_point_can_be_undone(tmp_path, make):
    start = make(tmp_path / "start")
    for root, _ in each_interruption(start, "apply", kill, every=4):
        finish(root, "undo")
        assert state_of(root) == state_of(start)


@pytest.mark.parametrize("make", [in_place, on_main])
def test_undo_killed_at_any_point_is_finished_by_the_next(tmp_path, make):
    start = make(tmp_path / "start")
    original, old = state_of(start), project_files(start)
    finish(start, "apply")
    for root, _ in each_interruption(start, "undo", kill, every=2):
        assert_each_file_whole(root, old, project_files(start))
        finish(root, "undo")
        assert state_of(root) == original


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("command", ["apply", "undo"])
@pytest.mark.parametrize(
    ("make", "name", "every"),
    [(in_place, "SIGHUP", 3), (on_main, "SIGINT", 4), (on_main, "SIGTERM", 3)],
)
def test_signal_at_any_point_leaves_the_state_before_or_after(tmp_path, command, make, name, every):
    start, number = make(tmp_path / "start"), getattr(signal, name)
    original = state_of(start)
    if command == "undo":
        finish(start, "apply")
    for root, outcome in each_interruption(start, command, functools.partial(send, number), every):
        assert outcome.code == (130 if name == "SIGINT" else -number)
        assert f"stopped by {name}" in outcome.printed
        if "no rewrite was made or taken back" in outcome.printed:
            assert state_of(root) == state_of(start)
        elif command == "undo":
            assert state_of(root) == original
        else:
            assert all(is_rewritten(root / path) for path in FAULTY)
            assert make is in_place or git(root, "status", "-sb") == f"## {REVIEW}"


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for git is a shell script")
@pytest.mark.parametrize(
    ("command", "call", "code"),
    [
        ("apply", "symbolic-ref -m", 2),
        ("apply", "symbolic-ref -m|fixit-pickle: undo", 3),
        ("undo", "fixit-pickle: undo", 3),
    ],
)
def test_git_that_fails_is_exit_2_only_if_nothing_changed(tmp_path, command, call, code):
    root = on_main(tmp_path / "repo")
    original = state_of(root)
    if command == "undo":
        succeeds("apply", root)
    script = (
        f'#!/bin/sh\necho "$*" | grep -Eq "{call}" && exit 9\nexec {shutil.which("git")} "$@"\n'
    )
    (write_files(tmp_path / "bin", {"git": script}) / "git").chmod(0o755)
    done = tool(command, root, env={"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"})
    assert (done.returncode, "half way" in done.stderr) == (code, code == 3)
    if code == 3:
        assert "half way" in tool("check", root).stderr
        succeeds("undo", root)
    assert state_of(root) == original


@pytest.mark.parametrize(("make", "every"), [(in_place, 3), (on_main, 4)])
def test_disk_that_fills_at_any_point_loses_nothing(tmp_path, make, every):
    start = make(tmp_path / "start")
    finished = shutil.copytree(start, tmp_path / "finished")
    finish(finished, "apply")
    for root, outcome in each_interruption(start, "apply", fill_disk, every):
        assert outcome.code == 0 or "No space left" in outcome.printed
        assert outcome.code != 2 or state_of(root) == state_of(start)
        assert_each_file_whole(root, project_files(start), project_files(finished))
        finish(root, "apply")
        assert files_of(root) == files_of(finished)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_write_that_really_fails_half_way_truncates_nothing(tmp_path):
    import resource

    write_files(tmp_path, PROJECT | {"lib/extra.py": DATASET + "# padding\n" * 500})
    before, size = state_of(tmp_path), (tmp_path / "lib/extra.py").stat().st_size
    # The original just fits, and the longer rewrite does not.
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))
    done = subprocess.run([COMMAND, "apply", tmp_path], preexec_fn=limit, capture_output=True)
    assert (done.returncode, state_of(tmp_path)) == (2, before)
    assert b"File too large" in done.stderr


def killed_half_way(root):
    run_disturbed(root, "apply", disturb=kill_once_rewritten, at=None)
    assert is_rewritten(root / "data.py") and not is_rewritten(root / "lib/extra.py")
    return root


def test_edit_after_an_interruption_is_never_overwritten(tmp_path):
    root = killed_half_way(in_place(tmp_path / "start"))
    assert "interrupted" in run_disturbed(root, "diff").printed
    append(root / "data.py")
    for command in ("apply", "undo"):
        assert_refused(root, command, root, saying=["interrupted", "data.py", "originals"])
    shutil.rmtree(root / ".fixit-pickle/0001")
    succeeds("apply", root)
    assert (root / "data.py").read_text().endswith("# later\n")
    assert is_rewritten(root / "lib/extra.py")


def test_work_committed_after_an_interruption_is_kept(tmp_path):
    root = killed_half_way(on_review_branch(tmp_path / "start"))
    append(root / "data.py")
    git(root, "commit", "-am", "Mine")
    succeeds("apply", root)
    assert git(root, "status", "--porcelain") == ""
    assert git(root, "log", "-1", "--format=%s", "HEAD~") == "Mine"
    assert (root / "data.py").read_text().endswith("# later\n")
    assert is_rewritten(root / "lib/extra.py")


def test_lock_left_by_a_killed_git_is_named(tmp_path):
    on_main(tmp_path)
    (tmp_path / ".git/index.lock").touch()
    assert_refused(tmp_path, "apply", tmp_path, saying=["delete", "index.lock"])
    (tmp_path / ".git/index.lock").unlink()
    succeeds("apply", tmp_path)
