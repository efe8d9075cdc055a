"""`undo` once the rewrites have been merged, copied or renamed: it works, or says why not."""

import re

import pytest

from support.commands import git, make_repo, tool
from support.samples import (
    FAULTY,
    PROJECT,
    REVIEW,
    append,
    assert_refused,
    files_of,
    is_rewritten,
    succeeds,
)


@pytest.fixture
def repo(tmp_path):
    make_repo(tmp_path, PROJECT)
    succeeds("apply", tmp_path)
    return tmp_path


def run(repo, commands):
    for command in commands.replace("REVIEW", REVIEW).split(";"):
        git(repo, *command.split())


SQUASH = "switch main; merge --squash REVIEW; commit -m Squashed"
LATER = "switch main; commit --allow-empty -m Later"
COPIED = "squash-merged, cherry-picked or copied into main"


@pytest.mark.parametrize(
    ("commands", "reason"),
    [
        (SQUASH, COPIED),
        (f"{SQUASH}; branch -D REVIEW", COPIED),
        (f"{SQUASH}; switch REVIEW", COPIED),
        (f"{SQUASH}; mv data.py moved.py; commit -m Moved", COPIED),
        (f"{LATER}; cherry-pick REVIEW", COPIED),
        (f"{LATER}; merge --no-edit REVIEW", "were merged into main"),
        (f"{LATER}; rebase main REVIEW", "was rebased"),
        ("commit --amend -m Reworded", "amended"),
        ("branch -M main", "were merged into main"),
        ("switch -c mine", "were merged into mine"),
    ],
)
def test_refusal_gives_the_reason_and_commands_that_work(repo, commands, reason):
    run(repo, commands)
    assert_refused(repo, "undo", repo, saying=[reason])
    run(repo, ";".join(re.findall("`git (.*?)`", tool("undo", repo).stderr)))
    assert not any(map(is_rewritten, repo.glob("**/*.py")))
    succeeds("undo", repo)


def test_squash_that_is_not_committed_yet(repo):
    run(repo, "switch main; merge --squash REVIEW")
    assert_refused(repo, "undo", repo, saying=["uncommitted edits in data.py"])


def test_squash_that_was_edited_since(repo):
    run(repo, SQUASH)
    for path in FAULTY:
        (repo / path).write_text((repo / path).read_text().replace("* 2", "* 3"))
    run(repo, "commit -am Edited")
    assert_refused(repo, "undo", repo, saying=[COPIED])


def test_other_edits_to_the_same_files_are_no_copy(repo):
    run(repo, "switch main")
    append(repo / "data.py")
    run(repo, "commit -am Mine")
    files = files_of(repo)
    assert f"{REVIEW} is removed" in succeeds("undo", repo).stdout
    assert files_of(repo) == files


@pytest.mark.parametrize(
    ("commands", "left"),
    [
        ("branch -m spawn", "main"),
        ("branch -m one; branch -m two; switch main", "main"),
        ("branch -m main trunk", "trunk"),
    ],
)
def test_renamed_branch_is_followed(repo, commands, left):
    run(repo, commands)
    succeeds("undo", repo)
    assert git(repo, "branch") == f"* {left}"
    assert git(repo, "status", "--porcelain") == ""
    assert not any(is_rewritten(repo / path) for path in FAULTY)


def test_branch_to_go_back_to_is_gone(repo):
    run(repo, "branch -D main")
    assert_refused(repo, "undo", repo, saying=["no longer exists", "git branch main"])


def test_rewrites_that_are_gone_are_not_said_to_be_restored(repo):
    run(repo, "switch main; branch -D REVIEW")
    printed = succeeds("undo", repo).stdout
    assert "none was changed" in printed and "removed" not in printed
