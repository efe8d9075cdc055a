import os
import time

import pytest

from fixit_pickle.bulk.failure import Failure
from fixit_pickle.bulk.sandbox import Sandbox
from support.commands import git, make_repo, posix
from support.lab import BRANCH, OLD, column


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_repository_gets_its_own_outcome(lab):
    for name, files in {
        "a-dies": "DIE\n",
        "b-raises": "RAISE\n",
        "c-settings": {"pyproject.toml": "[tool.fixit-pickle]\nexclud = []\n"},
        "c-toml": {"pyproject.toml": "[tool.fixit-pickle]\nexclude = [\n"},
        "changed": {"a.py": OLD, "b.py": OLD + "MANUAL\n", "old.py": "print 'x'\n"},
        "clean": {"a.py": OLD, "pyproject.toml": '[tool.fixit-pickle]\nexclude = ["a.py"]\n'},
        "empty": None,
        "manual": "MANUAL\n",
        "unread": {"fine.py": "x = 1\n", "old.py": "print 'x'\n"},
    }.items():
        lab.add(name, files)
    base = lab.commit("changed", "main", {"README": "second commit\n"})
    remotes = snapshot(lab.remotes)
    entries = lab.run(jobs=2)
    statuses = "failed manual failed failed changed clean skipped manual manual".split()
    assert list(column(entries, "status").values()) == statuses
    assert entries["a-dies"]["reason"].startswith("crashed: Killed")
    assert "KeyError" in entries["b-raises"]["left"][0]["message"]
    assert entries["c-settings"]["reason"].startswith("pyproject.toml: unknown setting")
    changed = entries["changed"]
    assert [each["paths"] for each in changed["rewrites"]] == [["a.py"], ["b.py"]]
    assert [(each["path"], each["line"]) for each in changed["left"]] == [("b.py", 2)]
    assert [each["path"] for each in changed["skipped"]] == ["old.py"]
    clone = lab.work / changed["clone"]
    assert git(clone, "branch", "--show-current") == BRANCH
    assert git(clone, "rev-list", "HEAD").split()[::2] == [changed["head"], base]
    assert git(clone, "rev-list", "--count", "HEAD") == "3"
    assert (clone / "a.py").read_text() == "x = None\n"
    assert snapshot(lab.remotes) == remotes
    assert lab.github.requests == []


def test_a_dry_run_writes_the_patch_of_the_commits(lab):
    lab.add("a", {"-n é[1].py": b"# coding: latin-1\r\nx = OLD  # \xe9\r\n"})
    entry = lab.run(recipe={"dry_run": True})["a"]
    assert (entry["head"], os.listdir(lab.work / "clones")) == (None, [])
    copy = lab.root / "authors/a"
    git(copy, "apply", "--index", lab.work / entry["patch"])
    clone = lab.work / lab.run()["a"]["clone"]
    assert git(clone, "rev-parse", "HEAD^{tree}") == git(copy, "write-tree")


def test_a_working_copy_is_left_alone_and_its_origin_is_pushed_to(lab, monkeypatch):
    bare = lab.add("shared")
    copies = lab.root / "copies"
    git(lab.root, "clone", "-q", bare, copies / "shared")
    git(copies / "shared", "commit", "-q", "--allow-empty", "-m", "Not for others yet")
    (copies / "shared/train.py").write_text("MANUAL\n")
    make_repo(copies / "alone", OLD)
    before = snapshot(copies)
    with monkeypatch.context() as patch:
        # As when the tool is started from a git hook.
        patch.setenv("GIT_DIR", str(copies / "shared/.git"))
        assert column(lab.run(copies), "status") == {"alone": "changed", "shared": "changed"}
        entries = lab.run(copies, push=True)
    assert "no origin" in entries["alone"]["reason"]
    assert git(bare, "log", "--format=%s", BRANCH) == "Replace OLD in train.py\nOriginal"
    assert snapshot(copies) == before


def test_work_done_in_a_clone_survives_a_rerun(lab):
    names = ("added", "committed", "edited", "looked")
    for name in names:
        lab.add(name)
    first = lab.run()
    added, committed, edited, looked = (lab.work / first[name]["clone"] for name in names)
    (added / "notes.txt").write_text("mine")
    git(committed, "commit", "-q", "--amend", "-m", "Mine")
    (edited / "train.py").write_text("mine")
    git(looked, "checkout", "-q", "main")
    before = [snapshot(clone) for clone in (added, committed, edited)]
    second = lab.run()
    assert all("did not make" in second[name]["reason"] for name in names[:3])
    assert [snapshot(clone) for clone in (added, committed, edited)] == before
    assert second["looked"] == first["looked"]


@pytest.mark.parametrize("has_moved_on", [False, True])
@posix
def test_an_edit_saved_in_a_clone_during_a_run_survives(lab, monkeypatch, has_moved_on):
    lab.add("a")
    file = lab.work / lab.run()["a"]["clone"] / "train.py"
    if has_moved_on:
        lab.commit("a", "main", {"more.py": OLD + "MANUAL\n"})
    upload_pack = lab.root / "hook"
    upload_pack.write_text(f'#!/bin/sh\necho mine > {file}\nexec git upload-pack "$1"\n')
    upload_pack.chmod(0o755)
    (lab.root / "gitconfig").write_text(
        f'[url "ext::{upload_pack} {lab.remotes}/"]\ninsteadOf = {lab.remotes}/\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(lab.root / "gitconfig"))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "ext")
    entry = lab.run()["a"]
    assert file.read_text() == "mine\n"
    assert ("did not make" in (entry["reason"] or "")) == has_moved_on


def test_a_clone_outlives_a_failure_and_a_kill_while_it_is_replaced(lab):
    lab.add("a")
    clone = lab.work / lab.run()["a"]["clone"]
    lab.commit("a", "main", {"more.py": "DIE\n"})
    assert lab.run()["a"]["status"] == "failed"
    (clone / "train.py").write_text("mine")
    clone.rename(clone.with_suffix(".old"))
    assert "did not make" in lab.run()["a"]["reason"]
    assert (clone / "train.py").read_text() == "mine"


@pytest.mark.parametrize(
    ("attributes", "data"),
    [
        ("text eol=crlf", b"x = OLD\r\n"),
        ("text working-tree-encoding=UTF-16LE eol=crlf", "x = OLD\r\n".encode("utf-16-le")),
        ("-text filter=strip", b"x = OLD\r\nKEY = 1\r\n"),
        ("ident", b"# $Id$\nx = OLD\n"),
    ],
)
def test_commit_and_patch_hold_what_git_add_would_store(lab, monkeypatch, attributes, data):
    lab.add("a", {"README": ""})
    copy = lab.root / "authors/a"
    git(copy, "config", "filter.strip.clean", "sed /KEY/d")
    lab.commit("a", "main", {".gitattributes": f"*.py {attributes}\n", "a.py": data})
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    entry = lab.run()["a"]
    git(copy, "apply", lab.work / entry["patch"])
    git(copy, "add", "-A")
    assert git(lab.work / entry["clone"], "rev-parse", "HEAD^{tree}") == git(copy, "write-tree")


@posix
def test_runs_no_filter_or_hook_and_fetches_no_submodule(lab, monkeypatch):
    attributes = "*.bin filter=lfs\n*.py text eol=crlf\n"
    bare = lab.add("a", {"a.py": OLD, "w.bin": "pointer", ".gitattributes": attributes})
    copy, ran = lab.root / "authors/a", lab.root / "ran"
    git(copy, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},sub")
    git(copy, "commit", "-q", "-m", "Add a submodule")
    git(copy, "push", "-q", bare, "main")
    hook = lab.root / "hooks/post-checkout"
    hook.parent.mkdir()
    hook.write_text(f"#!/bin/sh\ntouch {ran}\n")
    hook.chmod(0o755)
    (lab.root / "gitconfig").write_text(
        f'[filter "lfs"]\nsmudge = {hook}\nclean = {hook}\nrequired = true\n'
        f"[core]\nhooksPath = {hook.parent}\nautocrlf = true\n[submodule]\nrecurse = true\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(lab.root / "gitconfig"))
    assert lab.run(push=True)["a"]["push"] == "pushed"
    assert git(bare, "diff", "--numstat", "main", BRANCH) == "1\t1\ta.py"
    assert not ran.exists()


@posix
def test_unusual_remotes(lab):
    git(lab.add("dangling"), "symbolic-ref", "HEAD", "refs/heads/master")
    git(lab.add("on-branch"), "branch", "-m", "main", BRANCH)
    wide = lab.remotes / "sha256"
    git(lab.root, "init", "-q", "--object-format=sha256", wide)
    (wide / "a.py").write_text(OLD)
    git(wide, "add", "-A")
    git(wide, "commit", "-q", "-m", "Original")
    lab.add("$(touch x); <b> --force")
    entries = lab.run()
    assert "is its default branch" in entries.pop("on-branch")["reason"]
    assert list(column(entries, "status").values()) == ["changed"] * 3
    assert entries["dangling"]["base_branch"] == "main"


def test_the_default_branch_in_another_case_is_no_review_branch(lab):
    lab.add("a")
    assert "main is its default branch" in lab.run(recipe={"branch": "Main"})["a"]["reason"]


@pytest.mark.parametrize("default", ["sha1", "sha256"])
def test_any_default_hash_and_ref_format_over_http(lab, monkeypatch, default):
    lab.add("narrow")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DEFAULT_HASH", "sha256")
        lab.add("wide")
    monkeypatch.setenv("GIT_DEFAULT_HASH", default)
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", "reftable")
    for push in ("pushed", "unchanged"):
        entries = lab.run("github:lab", push=True)
        assert column(entries, "push") == {"narrow": push, "wide": push}
    assert [len(lab.tip(name)) for name in entries] == [40, 64]


def test_a_hang_costs_one_repository(lab):
    lab.add("hangs", "HANG_ONCE\n")
    assert "stopped after 1 s" in lab.run(timeout=1)["hangs"]["reason"]


def test_the_sandbox_reuses_a_child_and_replaces_a_stopped_one():
    sandbox = Sandbox(timeout=120)
    try:
        first = sandbox.call(os.getpid)
        sandbox.call(print, "noise", flush=True)
        assert sandbox.call(os.getpid) == first
        sandbox._timeout = 0.05
        with pytest.raises(Failure, match="stopped after"):
            sandbox.call(time.sleep, 600)
        sandbox._timeout = 120
        assert sandbox.call(os.getpid) != first
    finally:
        sandbox.close()
