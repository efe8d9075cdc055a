"""Which files git would leave out."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from .worktree import REDIRECTING_VARIABLES, RUN_NO_HOOKS, top_of

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def ignored_by_git(root: Path) -> frozenset[str] | None:
    """Paths below `root`, folders with a closing slash. None if git does not manage the folder.

    Only git knows that a file is tracked in spite of a pattern, as `data/dataset.py` often is.
    """
    if not top_of(root):
        return None
    # GitPython takes longer to import than `check` may take for a small repository.
    import subprocess

    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    env = {name: value for name, value in os.environ.items() if name not in REDIRECTING_VARIABLES}
    if not (git := _git_on_path()):
        return None
    done = subprocess.run([git, *RUN_NO_HOOKS, *listing], cwd=root, env=env, capture_output=True)
    paths = frozenset(os.fsdecode(done.stdout).split("\0"))
    return None if done.returncode or "./" in paths else paths


def _git_on_path() -> str | None:
    """Never a `git` of the current folder, which Windows would try first."""
    name = "git.exe" if os.name == "nt" else "git"
    files = (os.path.join(folder, name) for folder in os.get_exec_path() if os.path.isabs(folder))
    return next((file for file in files if os.path.isfile(file) and os.access(file, os.X_OK)), None)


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

    try:
        if line.lstrip().startswith("!") or "\\" in line or "[" in line:
            GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
