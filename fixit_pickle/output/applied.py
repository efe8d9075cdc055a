"""How `apply` and `undo` close: where the files now are, how to review them, how to go back."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import typer

from ..source.worktree import top_of
from ..vcs.apply import Applied
from ..vcs.record import Record
from .text import counted


def next_steps(applied: Applied, path: Path) -> str:
    """`path` is as the user gave it, so that each command can be pasted where they are."""
    folder = path if path.is_dir() else path.parent
    steps = {}
    if applied.branch and applied.base:
        git = "git" if top_of(folder) == top_of(Path()) else f"git -C {_argument(folder)}"
        where = f"You are now on the branch {applied.branch}"
        start = applied.base[:12]
        if applied.base_branch == applied.branch:
            where = f"The commits were added to the branch {applied.branch}"
        elif applied.base_branch:
            where += f"; {applied.base_branch} has not moved"
            start = applied.base_branch
        steps["Review"] = f"{git} log -p {_quoted(f'{start}..{applied.branch}')}"
        if start == applied.base_branch:
            merge = f"{git} merge {_quoted(applied.branch)}"
            steps["Keep"] = f"{git} switch {_quoted(start)} && {merge}"
    else:
        where = "The files were rewritten in place"
        copies = folder / applied.originals.relative_to(folder.resolve())
        steps["Review"] = f"compare them with the originals, saved in {copies}"
    steps["Try"] = "fixit-pickle verify -- python YOUR_SCRIPT.py"
    steps["Undo"] = "fixit-pickle undo" + ("" if path == Path() else f" {_argument(path)}")
    lines = (f"  {typer.style(f'{name}:'.ljust(7), bold=True)} {s}" for name, s in steps.items())
    return "\n".join([f"{where}. Your code was not run.", *lines])


def undone_text(record: Record, restored: Sequence[str]) -> str:
    return "\n".join(_undone_lines(record, restored))


def _undone_lines(record: Record, restored: Sequence[str]) -> Iterator[str]:
    yield f"Restored {counted(len(restored), 'file')}{':' if restored else '.'}"
    yield from (f"  {path}" for path in restored)
    if move := record.move:
        if move.old_tip is None:
            yield f"The branch {move.branch} is removed; it was at {move.tip[:12]}."
        else:
            yield f"The branch {move.branch} is at {move.old_tip[:12]}, as before `apply`."


def _argument(path: Path) -> str:
    return _quoted(os.path.join(os.curdir, path) if str(path).startswith("-") else str(path))


def _quoted(word: str) -> str:
    if os.name == "nt":
        return word if re.fullmatch(r"[\w.:/\\-]+", word) else f'"{word}"'
    return shlex.quote(word)
