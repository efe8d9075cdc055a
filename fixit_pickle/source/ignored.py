"""Which files git would leave out."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from .git import GitError, git
from .worktree import top_of

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# Longer than any path, and slow to compile.
_MAX_PATTERN = 4096


def ignored_by_git(root: Path) -> frozenset[str] | None:
    """Paths below `root`, folders with a closing slash. None if git does not manage the folder.

    Only git knows that a file is tracked in spite of a pattern, as `data/dataset.py` often is.
    """
    if not top_of(root):
        return None
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    try:
        paths = frozenset(git(root, *listing).split("\0"))
    except GitError:
        return None
    return None if "./" in paths else paths


class Patterns:
    """Patterns as in .gitignore, from a folder and those above it. The innermost decides."""

    def __init__(self, specs: tuple[tuple[str, GitIgnoreSpec], ...] = ()) -> None:
        self._specs = specs

    def within(self, folder: str, lines: Iterable[str]) -> Patterns:
        """With the patterns of a folder, given as "" or "a/b/", added."""
        if not (lines := list(lines)):
            return self
        from pathspec import GitIgnoreSpec

        spec = GitIgnoreSpec.from_lines(filter(_is_valid, lines))
        return Patterns(((folder, spec), *self._specs))

    def match(self, path: str) -> bool:
        for folder, spec in self._specs:
            if (verdict := spec.check_file(path.removeprefix(folder)).include) is not None:
                return verdict
        return False


def _is_valid(line: str) -> bool:
    """git passes over a pattern that makes no sense, where pathspec raises."""
    from pathspec import GitIgnoreSpec

    if len(line) > _MAX_PATTERN:
        return False
    try:
        if line.lstrip().startswith("!") or "\\" in line or "[" in line:
            GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
