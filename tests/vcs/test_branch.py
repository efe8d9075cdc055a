"""`apply` and `undo` in the states and settings that real repositories have."""

import shutil
import subprocess
import sys

import pytest

from support.commands import GIT_ENV, git, make_repo, tool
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

CRLF = {path: text.replace("\n", "\r\n").encode() for path, text in PROJECT.items()}


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", PROJECT)


def applied(repo, path=None):
    """Runs `apply`, and returns the paths that its commits change."""
    base, status = git(repo, "rev-parse", "HEAD"), git(repo, "status", "--porcelain")
    succeeds("apply", path or repo)
    assert git(repo, "branch", "--show-current") == REVIEW
    assert git(repo, "status", "--porcelain") == status
    return git(repo, "diff", "--name-only", "-z", base, "HEAD").split("\0")[:-1]


def assert_round_trip(repo):
    before = state_of(repo)
    assert applied(repo) == FAULTY
    assert all(is_rewritten(repo / path) for path in FAULTY)
    succeeds("undo", repo)
    assert state_of(repo) == before


def blob(repo, path):
    show = ["git", "cat-file", "blob", f"HEAD:{path}"]
    return subprocess.run(show, cwd=repo, capture_output=True, check=True).stdout


def checkout_again(repo):
    for path in PROJECT:
        (repo / path).unlink()
    git(repo, "checkout", "--", ".")


def test_commits_go_on_the_review_branch_and_the_summary_says_how_to_go_on(repo):
    main = git(repo, "rev-parse", "main")
    printed = succeeds("apply", cwd=repo).stdout
    assert git(repo, "rev-parse", "main") == main == git(repo, "rev-parse", "HEAD~2")
    assert git(repo, "diff-files") == ""
    assert f"git log -p main..{REVIEW}" in printed and "fixit-pickle undo\n" in printed
    assert "data.py" in printed and "Your code was not run" in printed
    before = state_of(repo)
    assert "Nothing to rewrite" in succeeds("apply", repo).stdout
    assert state_of(repo) == before
    git(repo, "switch", "-")
    assert git(repo, "branch", "--show-current") == "main"


def test_unrelated_work_is_neither_committed_nor_disturbed(repo):
    append(repo / "notes.txt", "staged\n")
    write_files(repo, {"added.py": "a = 1\n", "intended.py": "b = 2\n", "loose.py": "c = 3\n"})
    git(repo, "add", "notes.txt", "added.py")
    git(repo, "add", "-N", "intended.py")
    append(repo / "notes.txt", "unstaged\n")
    assert_round_trip(repo)


def detach(repo):
    git(repo, "switch", "--detach")
    return repo


def linked_worktree(repo):
    git(repo, "worktree", "add", "-b", "work", "../linked")
    return repo.with_name("linked")


def shallow_clone(repo):
    git(repo, "commit", "--allow-empty", "-m", "Second")
    git(repo, "clone", "--depth=1", repo.as_uri(), "../shallow")
    return repo.with_name("shallow")


def split_index_v4(repo):
    git(repo, "config", "core.splitIndex", "true")
    git(repo, "update-index", "--index-version=4", "--split-index")
    return repo


def sparse_checkout(repo):
    write_files(repo, {"elsewhere/a.txt": "a\n"})
    git(repo, "add", "-A")
    git(repo, "commit", "-m", "More")
    git(repo, "sparse-checkout", "set", "--cone", "--sparse-index", "lib")
    return repo


def sha256(repo):
    shutil.rmtree(repo / ".git")
    git(repo, "init", "--object-format=sha256", "-b", "main")
    git(repo, "add", "-A")
    git(repo, "commit", "-m", "Original")
    return repo


def assumed_unchanged(repo):
    git(repo, "update-index", "--assume-unchanged", "data.py")
    git(repo, "update-index", "--skip-worktree", "lib/extra.py")
    return repo


@pytest.mark.parametrize(
    "prepare",
    [
        detach,
        linked_worktree,
        shallow_clone,
        split_index_v4,
        sparse_checkout,
        sha256,
        assumed_unchanged,
    ],
)
def test_kinds_of_checkout(repo, prepare):
    assert_round_trip(prepare(repo))


def test_subfolder_and_its_patch(repo):
    (repo.parent / "patch").write_bytes(tool("diff", repo / "lib").stdout.encode())
    for folder in (repo, repo / "lib"):
        git(folder, "apply", repo.parent / "patch")
        assert is_rewritten(repo / "lib/extra.py")
        git(repo, "checkout", "--", ".")
    assert applied(repo, repo / "lib") == ["lib/extra.py"]
    succeeds("undo", repo / "lib")
    assert git(repo, "branch", "--show-current") == "main"


@pytest.mark.parametrize("setting", ["autocrlf", "attributes"])
def test_line_ends_that_git_converts(repo, setting):
    if setting == "autocrlf":
        git(repo, "config", "core.autocrlf", "true")
    else:
        write_files(repo, {".gitattributes": "*.py text eol=crlf\n"})
    checkout_again(repo)
    (repo.parent / "patch").write_bytes(tool("diff", repo).stdout.encode())
    git(repo, "apply", "--check", repo.parent / "patch")
    assert applied(repo) == FAULTY
    on_disk = (repo / "data.py").read_bytes()
    assert b"\r" not in blob(repo, "data.py")
    assert on_disk == blob(repo, "data.py").replace(b"\n", b"\r\n")


def test_crlf_that_was_committed_stays(tmp_path):
    repo = make_repo(tmp_path, CRLF)
    git(repo, "config", "core.autocrlf", "true")
    assert applied(repo) == FAULTY
    assert blob(repo, "data.py") == (repo / "data.py").read_bytes()


@pytest.mark.skipif(not shutil.which("sed"), reason="the filter uses sed")
def test_clean_filter_is_applied(repo):
    git(repo, "config", "filter.secret.clean", "sed s/Letters/Numbers/")
    git(repo, "config", "filter.secret.smudge", "sed s/Numbers/Letters/")
    write_files(repo, {".gitattributes": "data.py filter=secret\n"})
    checkout_again(repo)
    assert applied(repo) == FAULTY
    assert b"class Numbers" in blob(repo, "data.py")
    assert "class Letters" in (repo / "data.py").read_text()


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="signs with an SSH key")
def test_commits_are_signed_or_nothing_happens(repo):
    key = repo.parent / "key"
    git(repo, "config", "gpg.format", "ssh")
    git(repo, "config", "user.signingkey", key)
    git(repo, "config", "commit.gpgsign", "true")
    assert_refused(repo, "apply", repo, saying=["git commit-tree failed"])
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    applied(repo)
    assert all("gpgsig" in git(repo, "cat-file", "commit", name) for name in ("HEAD", "HEAD~"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and shell hooks")
def test_modes_are_kept_and_no_hook_runs(repo):
    (repo / "data.py").chmod(0o755)
    git(repo, "commit", "-am", "Executable")
    (repo / "lib/extra.py").chmod(0o600)
    for hook in ("pre-commit", "post-checkout", "post-index-change", "reference-transaction"):
        write_files(repo, {f".git/hooks/{hook}": "#!/bin/sh\ntouch hook-ran\n"})
        (repo / ".git/hooks" / hook).chmod(0o755)
    modes = {path: mode for path, (_, mode) in files_of(repo).items()}
    succeeds("apply", repo)
    assert {path: mode for path, (_, mode) in files_of(repo).items()} == modes
    assert git(repo, "ls-tree", "HEAD", "data.py").startswith("100755")


def test_awkward_paths_in_commits_and_in_the_patch(tmp_path):
    names = ["-n.py", "a b/c d.py", "a[1].py", "données/数据.py"]
    if sys.platform == "linux":
        names += [':(glob)x "y\t.py', "latin\udce9.py"]
    files = {name: DATASET.replace("Numbers", f"Set{n}") for n, name in enumerate(names)}
    repo = make_repo(tmp_path / "my [repo] é", files | {"a1.py": "a = 1\n"})
    append(repo / "a1.py")
    (tmp_path / "patch").write_bytes(tool("diff", repo).stdout.encode())
    assert sorted(applied(repo)) == sorted(names)
    tree = git(repo, "rev-parse", "HEAD^{tree}")
    succeeds("undo", repo)
    git(repo, "apply", "--index", tmp_path / "patch")
    assert git(repo, "write-tree") == tree


@pytest.mark.parametrize("flags", [(), ("--branch", "spawn/safe")])
def test_later_apply_adds_to_the_review_branch_and_undo_steps_back(repo, flags):
    original = state_of(repo)
    succeeds("apply", repo / "lib", *flags)
    first = state_of(repo)
    assert "were added to" in succeeds("apply", repo).stdout
    assert git(repo, "branch", "--show-current") == (flags[1] if flags else REVIEW)
    assert git(repo, "rev-list", "--count", "main..") == "2"
    for earlier in (first, original):
        succeeds("undo", repo)
        assert state_of(repo) == earlier
    assert_refused(repo, "undo", repo, saying=["nothing to undo"])


def test_review_branch_is_reused_if_it_holds_these_rewrites_or_is_merged(repo):
    succeeds("apply", repo / "lib")
    tip = git(repo, "rev-parse", "HEAD")
    git(repo, "switch", "main")
    assert_refused(repo, "apply", repo, saying=["not merged", "--branch"])
    applied(repo, repo / "lib")
    assert git(repo, "rev-parse", "HEAD") == tip
    git(repo, "switch", "main")
    git(repo, "merge", REVIEW)
    assert applied(repo) == ["data.py"]


class TestRefusals:
    @pytest.mark.parametrize("how", ["unstaged", "staged only", "hidden from git status"])
    def test_uncommitted_edit(self, repo, how):
        if how == "hidden from git status":
            git(repo, "update-index", "--assume-unchanged", "data.py")
        append(repo / "data.py")
        if how == "staged only":
            git(repo, "add", "data.py")
            write_files(repo, PROJECT)
        assert_refused(repo, "apply", repo, saying=["uncommitted edits in data.py", "stash"])

    def test_untracked_file(self, repo):
        write_files(repo, {"new.py": DATASET})
        assert_refused(repo, "apply", repo, saying=["untracked new.py", "--no-commit"])

    @pytest.mark.parametrize("name", [REVIEW, "fixit-pickle", REVIEW.upper(), "Fixit-Pickle"])
    def test_branch_name_is_taken(self, repo, name):
        git(repo, "branch", name)
        assert_refused(repo, "apply", repo, saying=[f"the branch {name} ", "--branch"])

    def test_own_branch_in_another_case(self, repo):
        assert_refused(repo, "apply", repo, "--branch", "Main", saying=["main blocks the name"])

    @pytest.mark.parametrize(
        ("flags", "words"),
        [
            (["--branch", "main"], "never moves"),
            (["--branch", "a..b"], "not a valid branch name"),
            (["--branch", "x", "--no-commit"], "exclude each other"),
        ],
    )
    def test_bad_branch(self, repo, flags, words):
        assert_refused(repo, "apply", repo, *flags, saying=[words])

    @pytest.mark.parametrize("operation", ["merge", "rebase"])
    def test_operation_under_way(self, repo, operation):
        git(repo, "branch", "other")
        for branch in ("other", "main"):
            git(repo, "switch", branch)
            append(repo / "notes.txt", branch)
            git(repo, "commit", "-am", branch)
        with pytest.raises(AssertionError):
            git(repo, operation, "other")
        assert_refused(repo, "apply", repo, saying=[f"git {operation} --abort"])

    def test_no_identity(self, repo):
        env = {name: None for name in [*GIT_ENV, "EMAIL"] if "CONFIG" not in name}
        assert_refused(repo, "apply", repo, env=env, saying=["git config user.email"])

    def test_no_first_commit(self, tmp_path):
        git(write_files(tmp_path, PROJECT), "init")
        assert_refused(tmp_path, "apply", tmp_path, saying=["no commit yet", "--no-commit"])

    def test_git_is_not_installed(self, repo):
        assert_refused(
            repo, "apply", repo, env={"PATH": ""}, saying=["not installed", "--no-commit"]
        )

    def test_git_is_pointed_elsewhere(self, repo):
        env = {"GIT_DIR": str(make_repo(repo.with_name("other"), PROJECT) / ".git")}
        assert_refused(repo, "apply", repo, env=env, saying=["GIT_DIR", "unset"])


class TestUndo:
    @pytest.fixture(autouse=True)
    def _applied(self, repo):
        self.original = state_of(repo)
        succeeds("apply", repo)

    def test_refuses_to_lose_an_edit_or_a_commit(self, repo):
        rewritten = (repo / "lib/extra.py").read_bytes()
        append(repo / "lib/extra.py")
        assert_refused(repo, "undo", repo, saying=["would lose", "lib/extra.py"])
        git(repo, "add", "-A")
        (repo / "lib/extra.py").write_bytes(rewritten)
        assert_refused(repo, "undo", repo, saying=["would lose", "lib/extra.py"])
        git(repo, "commit", "-m", "Mine")
        assert_refused(repo, "undo", repo, saying=["would lose the commits", "git revert"])

    def test_from_another_branch_only_removes_the_review_branch(self, repo):
        git(repo, "switch", "main")
        succeeds("undo", repo)
        assert state_of(repo) == self.original

    def test_refuses_once_merged(self, repo):
        git(repo, "switch", "main")
        git(repo, "merge", REVIEW)
        assert_refused(repo, "undo", repo, saying=["merged", "git revert"])

    def test_refuses_if_the_way_back_has_moved(self, repo):
        moved = git(repo, "commit-tree", "main^{tree}", "-p", "main", "-m", "Later")
        git(repo, "branch", "-f", "main", moved)
        assert_refused(repo, "undo", repo, saying=["has moved", "git switch"])

    def test_after_a_checkout_changed_the_line_ends(self, repo):
        git(repo, "config", "core.autocrlf", "true")
        checkout_again(repo)
        succeeds("undo", repo)
        assert git(repo, "status", "--porcelain", "--branch") == "## main"
        assert (repo / "data.py").read_text() == DATASET

    def test_takes_both_modes_back_in_order(self, repo):
        write_files(repo, {"new.py": DATASET})
        succeeds("apply", repo, "--no-commit")
        succeeds("undo", repo)
        assert not is_rewritten(repo / "new.py") and is_rewritten(repo / "data.py")
        succeeds("undo", repo)
        (repo / "new.py").unlink()
        assert state_of(repo) == self.original
