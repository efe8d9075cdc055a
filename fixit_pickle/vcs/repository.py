"""Running git, and the questions that `apply` and `undo` put to it."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..errors import Refusal
from ..source.git import as_bytes, git, require_git
from .scratch_index import scratch_index, terminated

HEADS = "refs/heads/"
# The mode that takes an entry out of the index.
NO_FILE = "0"
# Windows allows 32,767 characters in a command line.
_PATHS_PER_CALL = 100
_LOCK_WAIT_S = 2
_MAGIC = {"GIT_LITERAL_PATHSPECS": "0"}
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
}


class Entry(NamedTuple):
    """A file as a commit or the index has it."""

    mode: str
    blob: str


def in_batches(paths: Iterable[str]) -> Iterator[list[str]]:
    ordered = sorted(paths)
    for start in range(0, len(ordered), _PATHS_PER_CALL):
        yield ordered[start : start + _PATHS_PER_CALL]


def listed(output: str) -> Iterator[tuple[str, list[str]]]:
    """Each path of `ls-files -z` or `ls-tree -z`, with the words before it."""
    for line in output.split("\0")[:-1]:
        words, _, path = line.partition("\t")
        yield path, words.split()


def entries_in(run: Callable[..., str], paths: Iterable[str]) -> dict[str, Entry]:
    """Of the index that `run` works on. A file in conflict has no blob."""
    return {
        path: Entry(words[0], words[1] if words[2] == "0" else "")
        for batch in in_batches(paths)
        for path, words in listed(run("ls-files", "-z", "--stage", "--", *batch))
    }


def ignores_all(folder: Path, paths: Iterable[str]) -> bool:
    # check-ignore has no literal mode, but `./` stops a leading colon from being magic.
    names = terminated(f"./{path}" for path in paths)
    found = git(folder, "check-ignore", "-z", "--stdin", stdin=names, env=_MAGIC, may_say_no=True)
    return found.count("\0") == names.count("\0")


def require_addable(folder: Path, paths: Iterable[str]) -> None:
    """Whatever is on this disk: a checkout may be sparse, and the next one blind to case."""
    for path in paths:
        if found := git(folder, "ls-files", "-z", "--", f":(icase,literal){path}", env=_MAGIC):
            other = found.partition("\0")[0]
            raise Refusal(f"cannot add {path}: git tracks {other}; rename or remove that in git")
        if ignores_all(folder, [path]):
            raise Refusal(
                f"cannot add {path}: git would ignore it; "
                "change the pattern that `git check-ignore -v` shows for it"
            )


def _lasting(locks: list[Path]) -> list[str]:
    """The locks that are still there after a short wait."""
    deadline = time.monotonic() + _LOCK_WAIT_S
    while (held := [str(lock) for lock in locks if lock.exists()]) and time.monotonic() < deadline:
        time.sleep(0.02)
    return held


class Repository:
    """One work tree. Paths are relative to its top."""

    def __init__(self, top: Path) -> None:
        for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"):
            if os.environ.get(name):
                raise Refusal(f"{name} is set, so git may act on another repository; unset it")
        require_git(", or rewrite the files in place with `apply --no-commit`")
        self.top = top
        own, common = self.run("rev-parse", "--git-dir", "--git-common-dir").split("\n")
        self.folder, self.common_folder = top / own, top / common

    def run(self, *args: str, stdin: str = "", may_say_no: bool = False) -> str:
        return git(self.top, *args, stdin=stdin, may_say_no=may_say_no, shielded=True)

    def resolve(self, name: str) -> str | None:
        return self.run("rev-parse", "--quiet", "--verify", name, may_say_no=True) or None

    def current_branch(self) -> str | None:
        ref = self.run("symbolic-ref", "--quiet", "HEAD", may_say_no=True)
        return ref.removeprefix(HEADS) or None

    def contains(self, descendant: str, commit: str) -> bool:
        if not self.resolve(f"{commit}^{{commit}}"):
            return False
        return self.run("merge-base", commit, descendant, may_say_no=True) == commit

    def committed(self, commit: str, paths: Iterable[str]) -> dict[str, Entry]:
        return {
            path: Entry(words[0], words[2])
            for batch in in_batches(paths)
            for path, words in listed(self.run("ls-tree", "-z", commit, "--", *batch))
        }

    def staged(self, paths: Iterable[str]) -> dict[str, Entry]:
        return entries_in(self.run, paths)

    def differing(self, commit: str, paths: Iterable[str]) -> list[str]:
        """The files on disk that differ. Unlike `git status`, it trusts no flag or timestamp."""
        entries = self.committed(commit, paths)
        missing = {path for path in entries if not (self.top / path).is_file()}
        if suspects := entries.keys() - missing:
            with scratch_index(self.top, commit) as index:
                update = ("update-index", "--info-only", "-z", "--stdin")
                index.run(*update, stdin=terminated(suspects))
                added = entries_in(index.run, suspects)
            suspects = {path for path in suspects if added[path].blob != entries[path].blob}
        # The very bytes that were committed are no edit, even if git would now convert them.
        for batch in in_batches(suspects):
            blobs = self.run("hash-object", "--no-filters", "--", *batch).split()
            suspects -= {p for p, b in zip(batch, blobs, strict=True) if b == entries[p].blob}
        return sorted(missing | suspects)

    def checks_out_as(self, commit: str, path: str, lines: bytes) -> bool:
        """Whether a checkout writes these bytes, line ends apart."""
        written = as_bytes(self.run("cat-file", "--filters", f"{commit}:{path}"))
        return written.rstrip().splitlines() == lines.rstrip().splitlines()

    def name_now(self, branch: str, commit: str) -> str:
        """The name of a branch that was once at the commit, after any `git branch -m`."""
        if self.resolve(HEADS + branch):
            return branch
        options = ("--walk-reflogs", "--no-show-signature", "--format=%gD %H %gs", "--branches")
        log = self.run("log", *options, "--")
        entries = [(line.partition("@{")[0], line) for line in log.split("\n")]
        names = {name for name, line in entries if f" renamed {HEADS}{branch} to " in line}
        names &= {name for name, line in entries if f"}} {commit} " in line}
        return names.pop().removeprefix(HEADS) if len(names) == 1 else branch

    def stage(self, entries: Mapping[str, Entry]) -> None:
        """Set these entries of the index in one step, keeping their flags."""
        tags = {
            line[2:]: line[0]
            for batch in in_batches(path for path in entries if entries[path].mode != NO_FILE)
            for line in self.run("ls-files", "-z", "-v", "--", *batch).split("\0")[:-1]
        }
        lines = terminated(f"{entry.mode} {entry.blob}\t{path}" for path, entry in entries.items())
        self._update_index("-z", "--index-info", stdin=lines)
        # Without fresh timestamps, git's plumbing would take the files for edited.
        with contextlib.suppress(Refusal):
            self._update_index("-q", "--unmerged", "--refresh")
        for flag, paths in (
            ("--assume-unchanged", [path for path, tag in tags.items() if tag.islower()]),
            ("--skip-worktree", [path for path, tag in tags.items() if tag in "Ss"]),
        ):
            for batch in in_batches(paths):
                self._update_index(flag, "--", *batch)

    def _update_index(self, *args: str, stdin: str = "") -> None:
        # An editor that sees the files change runs `git status`, which locks the index briefly.
        _lasting([self.folder / "index.lock"])
        self.run("update-index", *args, stdin=stdin)

    def move_branch(self, branch: str, old: str | None, new: str | None, reason: str) -> None:
        """One step, which fails unless the branch is at `old`. None stands for no branch."""
        change = (HEADS + branch, new) if new else ("-d", HEADS + branch)
        self.run("update-ref", "-m", reason, *change, old or "")

    def move_head(self, branch: str | None, commit: str) -> None:
        """Only HEAD itself. The wording is git's own, which `git switch -` looks for."""
        leaving = self.current_branch() or self.resolve("HEAD")
        reason = f"checkout: moving from {leaving} to {branch or commit}"
        if branch:
            self.run("symbolic-ref", "-m", reason, "HEAD", HEADS + branch)
        else:
            self.run("update-ref", "-m", reason, "--no-deref", "HEAD", commit)

    def require_idle(self, branch: str) -> None:
        for name, operation in _OPERATIONS.items():
            if (self.folder / name).exists():
                raise Refusal(
                    f"a {operation} is under way; finish it with `git {operation} --continue`, "
                    f"or drop it with `git {operation} --abort`"
                )
        if (self.folder / "BISECT_LOG").exists():
            raise Refusal("a bisect is under way; end it with `git bisect reset`")
        own = [self.folder / "index.lock", self.folder / "HEAD.lock"]
        shared = [self.common_folder / f"{name}.lock" for name in (HEADS + branch, "packed-refs")]
        if locks := _lasting(own + shared):
            raise Refusal(
                "git is busy here, or was killed; "
                f"once no git is running, delete {' and '.join(locks)} and run this again"
            )

    def require_not_checked_out(self, branch: str) -> None:
        """For a branch that is not the current one."""
        for block in self.run("worktree", "list", "--porcelain").split("\n\n"):
            lines = block.split("\n")
            if f"branch {HEADS}{branch}" in lines:
                where = lines[0].removeprefix("worktree ")
                raise Refusal(f"{branch} is checked out in {where}; switch away from it there")
