"""After kill -9, Ctrl-C or a full disk at any moment, nothing is lost and the next run finishes."""

import functools
import itertools
import shutil
import subprocess
import sys

import pytest

from support.commands import COMMAND, git, make_repo
from support.interruptions import fill_disk, kill, press_ctrl_c, run_disturbed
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
    for at in itertools.count(first, every):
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


@pytest.mark.parametrize(("make", "every"), [(in_place, 3), (on_main, 2)])
def test_ctrl_c_at_any_point_leaves_the_files_all_old_or_all_new(tmp_path, make, every):
    start = make(tmp_path / "start")
    for root, outcome in each_interruption(start, "apply", press_ctrl_c, every):
        assert outcome.code == 130
        assert state_of(root) == state_of(start) or all(is_rewritten(root / f) for f in FAULTY)


@pytest.mark.parametrize(("make", "every"), [(in_place, 3), (on_main, 4)])
def test_disk_that_fills_at_any_point_loses_nothing(tmp_path, make, every):
    start = make(tmp_path / "start")
    finished = shutil.copytree(start, tmp_path / "finished")
    finish(finished, "apply")
    for root, outcome in each_interruption(start, "apply", fill_disk, every):
        assert outcome.code == 0 or "No space left" in outcome.printed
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


@pytest.mark.parametrize("make", [in_place, on_main])
def test_file_that_changes_between_reading_and_writing_is_kept(tmp_path, make):
    start = make(tmp_path / "start")
    for at in itertools.count(0, 3):
        root = shutil.copytree(start, tmp_path / f"copy{at}")
        edit = functools.partial(edit_if_original, root)
        outcome = run_disturbed(root, "apply", disturb=edit, at=at)
        if outcome.code == 0:
            assert at > 8 and all(is_rewritten(root / path) for path in FAULTY)
            break
        assert outcome.code == 2 and "lib/extra.py changed while" in outcome.printed
        assert (root / "lib/extra.py").read_text() == PROJECT["lib/extra.py"] + "# later\n"
        (root / "lib/extra.py").write_text(PROJECT["lib/extra.py"], newline="")
        assert state_of(root) == state_of(start)


def edit_if_original(root, event, args):
    # No program can see an edit made between its last look and the rename itself.
    is_last_moment = event == "os.rename" and str(args[1]).endswith("extra.py")
    if not is_rewritten(root / "lib/extra.py") and not is_last_moment:
        append(root / "lib/extra.py")


def killed_half_way(start):
    copies = (root for root, _ in each_interruption(start, "apply", kill, first=15))
    return next(root for root in copies if is_rewritten(root / "data.py"))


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


def test_two_runs_do_not_write_at_once(tmp_path):
    from fixit_pickle.vcs.lock import writing_to

    in_place(tmp_path)
    with writing_to(tmp_path):
        assert_refused(tmp_path, "apply", tmp_path, saying=["another fixit-pickle"])
