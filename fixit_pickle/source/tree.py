"""Read every Python file and notebook below a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..errors import Refusal
from ..progress import announce
from .causes import Unreadable
from .decoding import decode_text
from .file import Skipped, SourceFile
from .limits import max_bytes, read_bytes
from .notebook import read_notebook
from .settings import Settings
from .walk import find_sources


class SourceTree(NamedTuple):
    root: Path
    files: list[SourceFile]
    skipped: list[Skipped]


def read_tree(root: Path, settings: Settings) -> SourceTree:
    if not os.path.isdir(root):
        raise Refusal(f"{root} {'is not a folder' if os.path.exists(root) else 'does not exist'}")
    if not os.access(root, os.R_OK | os.X_OK):
        raise Refusal(f"{root} cannot be read: Permission denied")
    listing = find_sources(root, settings)
    files, skipped = [], listing.skipped
    for number, path in enumerate(listing.paths):
        announce(f"Reading files: {100 * number // len(listing.paths)}%")
        data = b""
        try:
            data = read_bytes(root / path, max_bytes(path))
            files.append(read_file(path, data))
        except MemoryError:
            skipped.append(Skipped(path, "there is not enough memory to read it"))
        except Unreadable as error:
            skipped.append(Skipped(path, str(error), decode_text(data)))
    skipped += [file.left_out for file in files if file.left_out]
    skipped += _ignored_yet_imported(root, listing.presumed_ignored, files)
    return SourceTree(root, files, sorted(skipped))


def read_file(path: str, data: bytes) -> SourceFile:
    return read_notebook(path, data) if path.endswith(".ipynb") else SourceFile.decode(path, data)


def _ignored_yet_imported(
    root: Path, ignored: list[str], files: list[SourceFile]
) -> Iterator[Skipped]:
    """A ZIP download holds what was committed in spite of .gitignore, often `data/*.py`."""
    for path in ignored:
        name = PurePosixPath(path).stem
        holds_code = path.endswith(".py") or any((root / path).glob("*.py"))
        if holds_code and name.isidentifier():
            imports = re.compile(
                rf"^[ \t]*(?:from\s+\.*(?:\w+\.)*|import\s+){name}\b", re.MULTILINE
            )
            if user := next((f for f in files if name in f.text and imports.search(f.text)), None):
                yield Skipped(
                    path.rstrip("/"),
                    f".gitignore leaves it out, though {user.path} imports it; "
                    "to have it analysed, take its pattern out of .gitignore",
                )
