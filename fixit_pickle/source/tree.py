"""Read every Python file and notebook below a folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import Refusal
from .file import Skipped, SourceFile, Unreadable
from .notebook import read_notebook
from .settings import Settings

_NEVER_SOURCE = {".git", "__pycache__", ".ipynb_checkpoints", "site-packages", "node_modules"}


class SourceTree(NamedTuple):
    root: Path
    files: list[SourceFile]
    skipped: list[Skipped]


def read_tree(root: Path, settings: Settings) -> SourceTree:
    if not root.is_dir():
        raise Refusal(f"{root} is not a folder" if root.exists() else f"{root} does not exist")
    tree = SourceTree(root, [], [])
    for path in _source_paths(root):
        data = b""
        try:
            data = (root / path).read_bytes()
            tree.files.append(read_file(path, data))
        except OSError as error:
            tree.skipped.append(Skipped(path, f"cannot be read: {error.strerror}"))
        except Unreadable as error:
            tree.skipped.append(Skipped(path, str(error), data.decode(errors="replace")))
    return tree


def read_file(path: str, data: bytes) -> SourceFile:
    return read_notebook(path, data) if path.endswith(".ipynb") else SourceFile.decode(path, data)


def _source_paths(root: Path) -> Iterator[str]:
    for folder, subfolders, names in os.walk(root):
        if "pyvenv.cfg" in names:
            subfolders.clear()
            continue
        subfolders[:] = sorted(set(subfolders) - _NEVER_SOURCE)
        for name in sorted(names):
            path = Path(folder, name)
            if name.endswith((".py", ".ipynb")) and not path.is_symlink():
                yield path.relative_to(root).as_posix()
