"""How `apply` and `undo` close: where the files now are, how to review them, how to go back."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

import typer

from ..errors import counted, printable, quoted
from ..source.worktree import top_of
from ..vcs.apply import Applied
from ..vcs.undo import Undone


def next_steps(applied: Applied, path: Path, added: Collection[str], was_run: bool = False) -> str:
    """`path` is as the user gave it, so that each command can be pasted where they are."""
    folder = path if path.is_dir() else path.parent
    steps = {"New": ", ".join(str(folder / each) for each in sorted(added))} if added else {}
    if applied.branch and applied.base:
        git = "git" if top_of(folder) == top_of(Path()) else f"git -C {_argument(folder)}"
        where = f"You are now on the branch {applied.branch}"
        start = applied.base[:12]
        if applied.base_branch == applied.branch:
            where = f"The commits were added to the branch {applied.branch}"
        elif applied.base_branch:
            where += f"; {applied.base_branch} has not moved"
            start = applied.base_branch
        steps["Review"] = f"{git} log -p {quoted(f'{start}..{applied.branch}')}"
        if start == applied.base_branch:
            switch, merge = f"{git} switch {quoted(start)}", f"{git} merge {quoted(applied.branch)}"
            # Windows PowerShell has no `&&`, and cmd no `;`.
            apart = os.name == "nt"
            steps |= {"Keep": switch, "Then": merge} if apart else {"Keep": f"{switch} && {merge}"}
    else:
        where = "The files were rewritten in place"
        copies = folder / applied.originals.relative_to(folder.resolve())
        steps["Review"] = f"compare them with the originals, saved in {copies}"
    if not was_run:
        where += ". Your code was not run"
        steps["Try"] = "fixit-pickle verify -- python YOUR_SCRIPT.py"
    steps["Undo"] = "fixit-pickle undo" + ("" if path == Path() else f" {_argument(path)}")
    lines = (
        f"  {typer.style(f'{name}:'.ljust(7), bold=True)} {printable(s)}"
        for name, s in steps.items()
    )
    return "\n".join([printable(f"{where}."), *lines])


def undone_text(undone: Undone) -> str:
    return "\n".join(map(printable, _undone_lines(undone)))


def _undone_lines(undone: Undone) -> Iterator[str]:
    for verb, paths in (("Restored", undone.restored), ("Removed", undone.removed)):
        if paths:
            yield f"{verb} {counted(len(paths), 'file')}:"
            yield from (f"  {path}" for path in paths)
    if not (undone.restored or undone.removed):
        yield "No file here holds the rewrites of the last `apply`, so none was changed."
    if move := undone.move:
        if move.old_tip is None:
            yield f"The branch {move.branch} is removed; it was at {move.tip[:12]}."
        else:
            yield f"The branch {move.branch} is at {move.old_tip[:12]}, as before `apply`."


def _argument(path: Path) -> str:
    return quoted(os.path.join(os.curdir, path) if str(path).startswith("-") else str(path))
