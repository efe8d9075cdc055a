"""Runs on one tree exclude each other, and every command tells of one that stopped half way."""

import os
import sys

import pytest

import fixit_pickle
from fixit_pickle.source import runs
from fixit_pickle.vcs.lock import writing_to
from support.commands import git, make_repo, tool
from support.interruptions import kill_once_rewritten, run_disturbed
from support.samples import FAULTY, PROJECT, assert_refused, is_rewritten, state_of, succeeds
from support.trees import write_files

BUSY = ["another fixit-pickle is writing"]


@pytest.mark.parametrize("make", [write_files, make_repo])
@pytest.mark.parametrize(("first", "second"), [("", ""), ("", "lib"), ("lib", "")])
def test_second_run_is_refused_whatever_its_tmpdir_and_home(tmp_path, make, first, second):
    root = make(tmp_path / "project", PROJECT)
    before = state_of(root)
    env = dict.fromkeys(["TMPDIR", "HOME"], str(write_files(tmp_path / "other", {"a": ""})))
    with writing_to(root / first):
        for command in ("apply", "undo"):
            assert_refused(root, command, root / second, env=env, saying=BUSY)
    assert state_of(root) == before


def killed(root):
    assert run_disturbed(root, "apply", disturb=kill_once_rewritten, at=None).code != 0
    return root


def test_live_run_is_not_taken_back(tmp_path):
    killed(make_repo(tmp_path, PROJECT))
    with writing_to(tmp_path):
        assert_refused(tmp_path, "apply", tmp_path, saying=BUSY)
        printed = tool("check", tmp_path).stderr
        assert BUSY[0] in printed and "interrupted" not in printed


def test_claim_from_another_machine_is_never_presumed_dead(tmp_path):
    claim = write_files(tmp_path, PROJECT) / f"{runs.CLAIM}elsewhere-1"
    claim.touch()
    assert_refused(tmp_path, "apply", tmp_path, saying=[f"delete {claim}"])
    claim.unlink()
    succeeds("apply", tmp_path)


def test_folder_that_can_hold_no_lock_is_named(tmp_path, monkeypatch):
    plan = fixit_pickle.plan(write_files(tmp_path, PROJECT))
    monkeypatch.setattr(os, "access", lambda path, mode: path != tmp_path)
    with pytest.raises(fixit_pickle.Refusal) as refusal:
        fixit_pickle.apply(plan)
    assert f"{tmp_path} is read-only" in str(refusal.value)


def test_file_system_without_locks(tmp_path, monkeypatch):
    def lock(descriptor, probe):
        raise OSError("No locks available")

    monkeypatch.setattr(runs, "lock", lock)
    plan = fixit_pickle.plan(write_files(tmp_path, PROJECT))
    with writing_to(tmp_path), pytest.raises(fixit_pickle.Refusal, match=BUSY[0]):
        fixit_pickle.apply(plan)
    assert fixit_pickle.apply(plan)


@pytest.mark.parametrize("make", [write_files, make_repo])
def test_every_command_tells_of_a_killed_run(tmp_path, make, caplog):
    root = killed(make(tmp_path / "project", PROJECT))
    traceback = "AttributeError: Can't pickle local object 'Extra.__init__.<locals>.<lambda>'"
    commands = [
        ["check", "--quiet"],
        ["check", "lib/extra.py", "--format", "json"],
        ["diff", "lib"],
        ["apply", "--dry-run"],
        ["explain", "-", "--repo", "."],
        ["verify", "--", sys.executable, "-c", ""],
    ]
    if make is make_repo:
        commands.append(["bulk", ".", "--dry-run", "--workdir", tmp_path / "work"])
    for words in commands:
        assert tool(*words, cwd=root, input=traceback).stderr.count("half way") == 1, words
    fixit_pickle.check(root)
    assert "half way" in caplog.text
    assert "interrupted" in succeeds("apply", root).stderr
    assert succeeds("check", root).stderr == ""
    assert not list(root.rglob(".fixit-pickle-*"))


def test_run_that_was_killed_in_a_subfolder(tmp_path):
    killed(write_files(tmp_path, PROJECT) / "lib")
    assert f"undo {tmp_path / 'lib'}" in tool("check", tmp_path).stderr
    assert_refused(tmp_path, "apply", tmp_path, saying=["half way"])
    succeeds("undo", tmp_path / "lib")
    assert not any(is_rewritten(tmp_path / path) for path in FAULTY)


@pytest.mark.parametrize("file", ["pyproject.toml", "lib/pyproject.toml"])
def test_undo_needs_no_settings(tmp_path, file):
    succeeds("apply", make_repo(tmp_path, PROJECT))
    write_files(tmp_path, {file: "[tool.fixit-pickle\n"})
    succeeds("undo", tmp_path)
    assert git(tmp_path, "branch") == "* main"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
@pytest.mark.parametrize(
    ("make", "store"), [(write_files, ".fixit-pickle"), (make_repo, ".git/fixit-pickle")]
)
@pytest.mark.parametrize("umask", [0o022, 0])
def test_undo_record_is_private(tmp_path, make, store, umask):
    earlier = os.umask(umask)
    try:
        succeeds("apply", make(tmp_path, PROJECT) / "lib")
        succeeds("apply", tmp_path)
    finally:
        os.umask(earlier)
    record = max((tmp_path / store).glob("0*"))
    assert [each for each in (record, *record.rglob("*")) if each.stat().st_mode & 0o077] == []


def test_killed_run_of_another_user_is_told_of_and_left_alone(tmp_path, monkeypatch, caplog):
    killed(write_files(tmp_path, PROJECT))
    before, store, listdir = state_of(tmp_path), tmp_path / runs.STORE, os.listdir

    def as_another_user(folder):
        if folder == store:
            raise PermissionError
        return listdir(folder)

    monkeypatch.setattr(os, "access", lambda path, mode: ".fixit-pickle" not in str(path))
    monkeypatch.setattr(os, "listdir", as_another_user)
    plan = fixit_pickle.plan(tmp_path)
    assert "half way" in caplog.text
    with pytest.raises(fixit_pickle.Refusal):
        fixit_pickle.apply(plan)
    monkeypatch.undo()
    assert state_of(tmp_path) == before
