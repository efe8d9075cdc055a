import os
import shutil

import pytest

from fixit_pickle.bulk import publish
from fixit_pickle.bulk.publish import PullRequestPolicy
from fixit_pickle.bulk.remote import Remote
from fixit_pickle.bulk.sources import Filter
from fixit_pickle.source.git import GitError
from support.commands import git
from support.fake_github import NOT_PERMITTED, TOKEN, FakeGitHub, Fault, invalid
from support.lab import BRANCH, OLD, column


def open_prs(lab, *sources, **policy):
    return lab.run(*sources or ["github:lab"], push=True, pull_requests=PullRequestPolicy(**policy))


def test_a_rerun_overwrites_only_its_own_commits(lab, monkeypatch):
    for name in ("added", "amended", "moved", "same", "taken"):
        lab.add(name)
    lab.add("clean", "x = 1\n")
    git(lab.remotes / "taken.git", "branch", BRANCH)
    theirs = {"taken": lab.commit("taken", BRANCH, {"mine": "1"})}
    assert lab.run(push=True)["same"]["push"] == "pushed"
    same = lab.tip("same")
    theirs["added"] = lab.commit("added", BRANCH, {"mine": "1"})
    theirs["amended"] = lab.commit("amended", BRANCH, {"mine": "1"}, "--amend", "--no-edit")
    base = lab.commit("moved", "main", {"more.py": OLD})
    # Another day, on another machine.
    shutil.rmtree(lab.work)
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2040-01-01T00:00:00")
    assert column(lab.run(push=True), "push") == {
        **dict.fromkeys(theirs, "held"),
        "clean": None,
        "moved": "updated",
        "same": "unchanged",
    }
    assert {name: lab.tip(name) for name in theirs} == theirs
    assert (lab.tip("same"), lab.tip("clean")) == (same, "")
    assert git(lab.remotes / "moved.git", "rev-parse", f"{BRANCH}~2") == base


def test_a_push_loses_a_race_with_a_person(lab):
    bare = lab.add("a")
    entry = lab.run(push=True)["a"]
    theirs = lab.commit("a", BRANCH, {"mine": "1"})
    remote = Remote(str(bare), lab.github.origin)
    for seen in (entry["head"], None):
        with pytest.raises(GitError, match="stale info"):
            remote.push(lab.work / entry["clone"], entry["head"], BRANCH, seen)
    assert lab.tip("a") == theirs


def test_pull_requests_over_several_days(lab, github):
    for name in "abcd":
        lab.add(name, OLD + "MANUAL\n")
    lab.add("empty", None)
    github.add("lab/archived", archived=True)
    lab.add("fork", fork=True)
    github.page_size = 3

    entries = open_prs(lab, limit=2, draft=True)
    assert [entries[name]["push"] for name in "abcd"] == ["pushed"] * 2 + ["deferred"] * 2
    assert [entries[name]["status"] for name in ("archived", "empty", "fork")] == ["skipped"] * 3
    assert lab.tip("c") == ""
    first = github.pulls[0]
    assert (first["repo"], first["base"], first["draft"]) == ("lab/a", "main", True)
    assert "`probe` in `train.py`: Rename it." in first["body"]
    assert "- [ ] `train.py:2`: Needs a person. Do it by hand." in first["body"]
    assert entries["a"]["pull_request"]["url"] == first["html_url"]

    first["state"] = "closed"
    git(lab.remotes / "a.git", "branch", "-D", BRANCH)
    entries = open_prs(lab, limit=2)
    assert [entries[name]["push"] for name in "abcd"] == ["declined", "unchanged"] + ["pushed"] * 2
    assert [pull["repo"] for pull in github.pulls] == [f"lab/{name}" for name in "abcd"]
    times = [time for time, _ in github.writes()]
    assert [later - times[0] for later in times] == [0, 1, 2, 3]

    entries = lab.run("github:lab", push=True, wanted=Filter(only=["a", "fork"], forks=True))
    assert column(entries, "push") == {"a": "declined", "fork": "pushed"}
    assert (lab.tip("a"), len(github.writes())) == ("", 4)


def test_the_body_follows_the_branch_until_a_person_edits_it(lab, github):
    names = ("edited", "merged", "plain")
    for name in names:
        lab.add(name)
    open_prs(lab)
    edited, merged, plain = github.pulls
    edited["body"] = by_a_person = "Checked.\n" + edited["body"]
    merged.update(state="closed", merged_at="2030-01-01T00:00:00Z")
    for name in names:
        lab.commit(name, "main", {"more.py": OLD})
    assert list(column(open_prs(lab), "push").values()) == ["updated", "merged", "updated"]
    assert "more.py" in plain["body"]
    assert (edited["body"], len(github.pulls)) == (by_a_person, 3)


def test_a_failure_to_publish_costs_one_repository_and_a_rerun_finishes(lab, github):
    hook = lab.add("a") / "hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho protected; exit 1\n")
    hook.chmod(0o755)
    lab.add("b")
    lab.add("c")
    github.faults = [Fault("POST", 502, path="lab/b")] * 4
    urls = [repo["clone_url"] for repo in github.repos.values()]
    entries = open_prs(lab, *urls, lab.remotes / "c.git")
    assert "protected" in entries["a"]["reason"]
    assert (entries["b"]["status"], entries["b"]["push"]) == ("failed", "pushed")
    assert "no pull request can be opened" in entries["c"]["reason"]
    assert [pull["repo"] for pull in github.pulls] == ["lab/c"]
    hook.unlink()
    assert column(open_prs(lab, *urls), "push") == {
        "a": "pushed",
        "b": "unchanged",
        "c": "unchanged",
    }
    assert [pull["repo"] for pull in github.pulls] == ["lab/c", "lab/a", "lab/b"]


def test_a_fault_does_not_spread_past_the_limit(lab, github):
    lab.add("a")
    lab.add("b")
    github.faults = [Fault("POST", 201, message="not a pull request")]
    entries = open_prs(lab, limit=1)
    assert (entries["a"]["status"], entries["b"]["push"], lab.tip("b")) == (
        "failed",
        "deferred",
        "",
    )


def test_a_rejection_does_not_use_up_the_limit_and_nothing_listed_is_read_again(lab, github):
    for name in "abc":
        lab.add(name)
    github.faults = [
        invalid("Draft pull requests are not supported in this repository.", path="lab/a"),
        invalid("was submitted too quickly", path="lab/b"),
    ]
    entries = open_prs(lab, limit=1)
    assert "Draft" in entries["a"]["reason"]
    assert ([pull["repo"] for pull in github.pulls], entries["c"]["push"]) == (
        ["lab/b"],
        "deferred",
    )
    assert [
        path for *_, path in github.requests if path.removeprefix("/repos/") in github.repos
    ] == []


def test_rejections_leave_few_new_branches_and_the_next_run_gets_further(lab, github, monkeypatch):
    monkeypatch.setattr(publish, "MAX_REJECTED_BRANCHES", 1)
    lab.add("a")
    lab.add("b")
    github.faults = [Fault("POST", 403, message=NOT_PERMITTED, path="lab/a")] * 2
    assert column(open_prs(lab, limit=5), "push") == {"a": "pushed", "b": "deferred"}
    assert column(open_prs(lab, limit=5), "push") == {"a": "unchanged", "b": "pushed"}
    assert [pull["repo"] for pull in github.pulls] == ["lab/b"]


def test_the_token_goes_to_its_server_and_nowhere_else(lab, github, monkeypatch, capfd):
    lab.add("a")
    lab.add("b")
    other = FakeGitHub(lab.root / "other")
    (lab.root / "gitconfig").write_text(f"[credential]\nhelper = store --file {lab.root}/saved\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(lab.root / "gitconfig"))
    # Logs the argument list of every process that git starts.
    monkeypatch.setenv("GIT_TRACE", str(lab.root / "trace"))
    monkeypatch.setenv("GH_TOKEN", os.environ["GITHUB_TOKEN"] + "\r\n")
    monkeypatch.setenv("GITHUB_TOKEN", "")
    github.faults = [Fault("POST", 400, message=f"echoes {TOKEN}", path="lab/b")]
    try:
        entries = open_prs(lab, "github:lab", f"{other.origin}/x/y/private.git")
    finally:
        other.close()
    assert entries["a"]["pull_request"]
    assert "echoes ***" in entries["b"]["reason"]
    assert "terminal prompts disabled" in entries["x/y/private"]["reason"]
    assert (set(github.git_passwords), other.git_passwords) == ({TOKEN}, [])
    assert "git push" in (lab.root / "trace").read_text()
    files = [path for path in lab.root.rglob("*") if path.is_file()]
    assert [path for path in files if TOKEN.encode() in path.read_bytes()] == []
    assert TOKEN not in "".join(capfd.readouterr())
