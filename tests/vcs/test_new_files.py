"""A plan that adds a file, from the patch to the undo."""

import itertools
import json
import os
import re
import shutil
import signal
from functools import partial

import pytest

from fixit_pickle.engine.commit import Commit
from fixit_pickle.engine.plan import Plan
from fixit_pickle.errors import Refusal
from fixit_pickle.output.patch import unified_diff
from fixit_pickle.output.prompt import Prompt
from fixit_pickle.vcs import swap
from fixit_pickle.vcs.apply import apply_plan
from support.commands import GIT_ENV, git, make_repo, posix, tool
from support.interruptions import STRIDE, fill_disk, kill, run_disturbed, send
from support.samples import REVIEW, append, assert_refused, files_of, state_of, succeeds
from support.trees import write_files

NEW, USER = "lib/helper.py", "lib/train.py"
FIRST, LAST = b"def one():\n    return 1\n", b"def one():\n    return 1\n\n\nTWO = 2\n"
OLD, REWRITTEN = b"x = 1\n", b"from helper import one\n\nx = one()\n"
COMMITS = (
    Commit("probe", "Add", (), {USER: OLD}, {USER: REWRITTEN, NEW: FIRST}),
    Commit("probe", "Extend", (), {NEW: FIRST}, {NEW: LAST}),
)


@pytest.fixture(autouse=True)
def own_git_settings(monkeypatch):
    for name, value in GIT_ENV.items():
        monkeypatch.setenv(name, value)


def plan_for(root, *_):
    return Plan(root, COMMITS, (), ())


def folder(root):
    return write_files(root, {USER: OLD})


def repo(root):
    return make_repo(root, {USER: OLD})


def sha256_repo(root):
    git(folder(root), "init", "-q", "-b", "main", "--object-format=sha256")
    return repo(root)


def ignored_folder(root):
    return folder(make_repo(root, {".gitignore": "inner/\n"}) / "inner")


each_mode = pytest.mark.parametrize(
    ("make", "commit"),
    [(folder, True), (ignored_folder, True), (repo, False), (repo, True), (sha256_repo, True)],
)


def refuses(root, words, commit=True):
    before = state_of(root)
    with pytest.raises(Refusal, match=words):
        apply_plan(plan_for(root), commit=commit)
    assert state_of(root) == before


@pytest.mark.parametrize("name", [NEW, "a é.py"])
@pytest.mark.parametrize("data", [LAST, b"", b"a\r\nb"])
def test_git_takes_the_patch(tmp_path, name, data):
    assert plan_for(tmp_path).before == {USER: OLD}
    patch = unified_diff({USER: OLD}, {USER: REWRITTEN, name: data})
    git(write_files(repo(tmp_path), {"patch": patch}), "apply", "--index", "patch")
    assert (tmp_path / name).read_bytes() == data
    assert git(tmp_path, "ls-files", "--stage", name).startswith("100644")


def test_prompt_shows_it(monkeypatch, capsys):
    monkeypatch.setattr("fixit_pickle.output.prompt._ask", lambda: "yes")
    assert Prompt()(COMMITS[0])
    assert f"{NEW} (new file)\n@@ -0,0 +1,2 @@\n+def one():" in capsys.readouterr().err


@each_mode
def test_added_and_removed(tmp_path, make, commit):
    root = make(tmp_path)
    before = state_of(root)
    applied = apply_plan(plan_for(root), commit=commit)
    assert files_of(root)[NEW] == (LAST, (root / USER).stat().st_mode)
    record = json.loads(applied.originals.with_name("record.json").read_text())
    assert (record["version"], record["files"][NEW]["before"]) == (2, None)
    if applied.branch:
        assert git(root, "status", "--porcelain") == ""
        assert git(root, "ls-tree", "HEAD~", NEW).startswith("100644")
    assert f"Removed 1 file:\n  {NEW}" in succeeds("undo", root).stdout
    assert state_of(root) == before


def test_git_need_not_be_installed(tmp_path, monkeypatch):
    repo(tmp_path)
    monkeypatch.setenv("PATH", "")
    apply_plan(plan_for(tmp_path), commit=False)
    succeeds("undo", tmp_path)
    assert os.listdir(tmp_path / "lib") == ["train.py"]


@posix
@each_mode
@pytest.mark.parametrize("take", [os.mkdir, partial(os.symlink, "nowhere"), lambda f: f.touch()])
def test_name_that_is_taken(tmp_path, make, commit, take):
    root = make(tmp_path)
    take(root / NEW)
    refuses(root, "has that name already", commit)


@pytest.mark.parametrize("commit", [True, False])
@pytest.mark.parametrize("other", [NEW, "lib/Helper.py", f"{NEW}/data"])
def test_name_that_git_tracks_outside_the_checkout(tmp_path, commit, other):
    make_repo(tmp_path, {USER: OLD, other: "mine\n"})
    git(tmp_path, "sparse-checkout", "set", "--no-cone", f"/{USER}")
    refuses(tmp_path, f"git tracks {other}", commit)


def test_name_whose_removal_is_only_staged(tmp_path):
    git(make_repo(tmp_path, {USER: OLD, NEW: "mine\n"}), "rm", NEW)
    refuses(tmp_path, "uncommitted edits")


@pytest.mark.parametrize("commit", [True, False])
@pytest.mark.parametrize("below", ["", "inner/"])
def test_name_that_git_would_ignore(tmp_path, commit, below):
    make_repo(tmp_path, {below + USER: OLD, ".gitignore": "help*\n"})
    refuses(tmp_path / below, "git would ignore it", commit)


@each_mode
def test_name_taken_at_the_last_moment(tmp_path, monkeypatch, make, commit):
    root = make(tmp_path)
    monkeypatch.setattr(swap, "require_free", lambda *_: append(root / NEW, "mine\n"))
    before = state_of(root)
    with pytest.raises(Refusal, match="changed while"):
        apply_plan(plan_for(root), commit=commit)
    assert (root / NEW).read_text() == "mine\n"
    (root / NEW).unlink()
    assert state_of(root) == before


@each_mode
def test_undo_refuses_until_an_edited_one_is_moved_away(tmp_path, make, commit):
    root = make(tmp_path / "project")
    before = state_of(root)
    apply_plan(plan_for(root), commit=commit)
    append(root / NEW)
    assert_refused(root, "undo", root, saying=[NEW, "move it away"])
    (root / NEW).rename(tmp_path / "kept.py")
    succeeds("undo", root)
    assert state_of(root) == before


def test_undo_refuses_after_a_staged_edit(tmp_path):
    before = state_of(repo(tmp_path))
    apply_plan(plan_for(tmp_path))
    append(tmp_path / NEW)
    git(tmp_path, "add", NEW)
    (tmp_path / NEW).unlink()
    assert_refused(tmp_path, "undo", tmp_path, saying=[NEW, "stash"])
    git(tmp_path, "stash")
    git(tmp_path, "stash", "drop")
    succeeds("undo", tmp_path)
    assert state_of(tmp_path) == before


def test_undo_sees_an_edit_that_a_filter_hides(tmp_path):
    make_repo(tmp_path, {USER: OLD, ".gitattributes": "*.py filter=strip\n"})
    git(tmp_path, "config", "filter.strip.clean", "sed /later/d")
    apply_plan(plan_for(tmp_path))
    append(tmp_path / NEW)
    assert_refused(tmp_path, "undo", tmp_path, saying=[NEW])


def test_new_line_ends_and_index_flags_are_no_edit(tmp_path):
    before = state_of(repo(tmp_path))
    apply_plan(plan_for(tmp_path))
    git(tmp_path, "config", "core.autocrlf", "true")
    (tmp_path / NEW).unlink()
    git(tmp_path, "checkout", NEW)
    git(tmp_path, "update-index", "--assume-unchanged", NEW)
    succeeds("undo", tmp_path)
    assert state_of(tmp_path) == before


@pytest.mark.parametrize(
    "how", [("merge", "--squash", REVIEW), ("cherry-pick", "-n", f"{REVIEW}~")]
)
def test_revert_that_undo_gives_removes_a_copy(tmp_path, how):
    before = files_of(repo(tmp_path))
    apply_plan(plan_for(tmp_path))
    git(tmp_path, "switch", "main")
    git(tmp_path, *how)
    git(tmp_path, "commit", "-m", "Copy")
    git(tmp_path, *re.search("`git (revert .*)`", tool("undo", tmp_path).stderr)[1].split())
    succeeds("undo", tmp_path)
    assert files_of(tmp_path) == before


class WithPlan:
    """A disturbance that also gives the child process our plan, as it is unpickled there."""

    def __init__(self, disturb):
        self.disturb = disturb

    def __reduce__(self):
        return _with_plan, (self.disturb,)


def _with_plan(disturb):
    from fixit_pickle.engine import selection

    selection.plan_path = plan_for
    return disturb


@posix
@pytest.mark.parametrize("command", ["apply", "undo"])
@pytest.mark.parametrize("make", [folder, repo])
@pytest.mark.parametrize("disturb", [kill, fill_disk, partial(send, signal.SIGTERM)])
def test_interruption_at_any_point(tmp_path, command, make, disturb):
    start = make(tmp_path / "start")
    before = state_of(start)
    if command == "undo":
        apply_plan(plan_for(start))
    for at in itertools.count(0, STRIDE * (1 if disturb is kill else 3)):
        root = shutil.copytree(start, tmp_path / str(at))
        outcome = run_disturbed(root, command, disturb=WithPlan(disturb), at=at)
        if not outcome.was_disturbed:
            break
        assert outcome.code != 2 or state_of(root) == state_of(start)
        assert (root / NEW).exists() or (root / USER).read_bytes() == OLD
        run_disturbed(root, "undo")
        assert state_of(root) == before
    assert at >= 6
    assert re.search(f"(New:|Removed 1 file:)\\s+\\S*{NEW}", outcome.printed)
