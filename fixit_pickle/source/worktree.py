"""Where the git work tree around a folder is. This needs no git."""

import os
from pathlib import Path


def git_folder(top: Path) -> Path | None:
    """Where git keeps the HEAD and index of the work tree that starts at `top`, if one does."""
    folder = top / ".git"
    try:
        if folder.is_file():
            folder = top / os.fsdecode(folder.read_bytes().removeprefix(b"gitdir:").strip())
        return folder.resolve() if (folder / "HEAD").exists() else None
    except (OSError, ValueError):
        return None


def top_of(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if git_folder(each)), None)


def prefix_of(folder: Path) -> str:
    """What leads from the top of the work tree to the folder, such as `src/`."""
    top = top_of(folder)
    return "".join(f"{part}/" for part in folder.resolve().relative_to(top).parts) if top else ""
