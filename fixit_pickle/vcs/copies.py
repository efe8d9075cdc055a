"""Where the rewrites of an `apply` have got to. A squash or a rebase keeps only their text."""

import re
from collections import Counter
from functools import cache

from ..errors import Refusal, quoted
from ..source.git import GitError, as_bytes
from .files import content_of, named
from .record import BranchMove, Record
from .repository import HEADS, Repository

_Lines = Counter[bytes]
# What a formatter changes.
_LAYOUT = re.compile(rb"""[ \t\r"'(),]""")


def require_no_copies(repo: Repository, record: Record, move: BranchMove) -> None:
    """Refuses if the rewrites would still be there once the review branch is taken back."""
    current, tip = repo.current_branch(), repo.resolve(HEADS + move.branch)
    is_on_it = current == move.branch and tip == move.tip
    branches = [] if is_on_it else [current]
    if tip not in (move.tip, move.old_tip):
        branches.append(move.branch)
    if move.base_branch not in (None, move.branch):
        branches.append(move.base_branch)
    rewrites = _Rewrites(repo, record, move)
    for branch in dict.fromkeys(branches):
        head = repo.resolve(HEADS + branch if branch else "HEAD")
        if head and head != move.base and (commits := rewrites.found_in(head)):
            switch = f"`git switch {quoted(branch)}` and " if branch and branch != current else ""
            raise Refusal(
                f"{_reason(repo, move, branch, head)}; take the rewrites back with "
                f"{switch}`git revert --no-edit {commits}`"
            )
    if not is_on_it and (paths := rewrites.uncommitted()):
        raise Refusal(
            f"the rewrites are among the uncommitted edits in {named(paths)}; "
            "`git add` any that is new, put them aside with `git stash`, and run this again"
        )


def _reason(repo: Repository, move: BranchMove, branch: str | None, head: str) -> str:
    has_commits = repo.contains(head, move.tip)
    if branch != move.branch:
        how = "merged" if has_commits else "squash-merged, cherry-picked or copied"
        return f"rewrites were {how} into {branch or 'HEAD'}"
    if has_commits:
        return f"undo would lose the commits made on {branch} since `apply`"
    return f"{branch} was rebased, amended or reset since `apply`"


class _Rewrites:
    def __init__(self, repo: Repository, record: Record, move: BranchMove) -> None:
        self._repo, self._record, self._move = repo, record, move
        self._lines_at = cache(self._read)

    def found_in(self, head: str) -> str:
        """Those of the commits whose changes it holds, as `git revert` takes them."""
        edits = self._edits(head)
        listing = ("diff-tree", "-r", "-z", "-M", "--name-status", "--diff-filter=R")
        words = self._repo.run(*listing, self._move.base, head).split("\0") if edits else []
        renamed = dict(zip(words[1::3], words[2::3], strict=True))
        found = [
            commit[:12]
            for commit, paths in edits.items()
            if any(self._holds(commit, p, self._lines_at(head, renamed.get(p, p))) for p in paths)
        ]
        if len(found) == len(edits) > 1:
            return f"{self._move.base[:12]}..{self._move.tip[:12]}"
        return " ".join(found)

    def uncommitted(self) -> set[str]:
        return {
            path
            for commit, paths in self._edits("HEAD").items()
            for path in paths
            for lines in (
                _lines(content_of(self._repo.top, path) or b""),
                self._lines_at(":0", path),
            )
            if self._holds(commit, path, lines)
        }

    def _edits(self, head: str) -> dict[str, list[str]]:
        """The files of each commit. The newest is first."""
        repo, move, files = self._repo, self._move, self._record.files
        if repo.resolve(f"{move.tip}^{{commit}}"):
            commits = repo.run("rev-list", f"{move.base}..{move.tip}", "--").split()
            listing = ("diff-tree", "-r", "-z", "--name-only", "--no-commit-id")
            return {commit: repo.run(*listing, commit).split("\0")[:-1] for commit in commits}
        if repo.committed(head, files) == repo.committed(move.base, files):
            return {}
        raise Refusal(
            f"git no longer has the commits of that `apply`, and {named(files)} changed since; "
            f"compare with the copies in {self._record.originals}, and delete {self._record.folder}"
        )

    def _holds(self, commit: str, path: str, lines: _Lines) -> bool:
        """Later edits may have changed a part, and a line such as `import os` proves nothing."""
        old, new = self._lines_at(f"{commit}^", path), self._lines_at(commit, path)
        added, removed = new - old, old - new
        present, gone = added & (lines - old), removed & (old - lines)
        if not added:
            return bool(lines and removed) and gone == removed
        return bool(present and gone) or 2 * present.total() > added.total()

    def _read(self, where: str, path: str) -> _Lines:
        try:
            return _lines(as_bytes(self._repo.run("cat-file", "--filters", f"{where}:{path}")))
        except GitError:
            if self._repo.resolve(f"{where}:{path}"):
                raise
            return Counter()


def _lines(data: bytes) -> _Lines:
    return Counter(filter(None, _LAYOUT.sub(b"", data).split(b"\n")))
