"""Read every Python file and notebook below a folder."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..errors import Refusal
from ..progress import announce
from .causes import Unreadable
from .file import Skipped, SourceFile
from .left_out import LeftOut
from .limits import MAX_SETTINGS_BYTES, max_bytes, read_bytes
from .nearby import nearest
from .notebook import read_file
from .readers import Readers
from .settings import Settings
from .walk import find_sources


class SourceTree(NamedTuple):
    root: Path
    # Analysed, reported and edited.
    files: list[SourceFile]
    # Named to the user as not analysed.
    skipped: list[Skipped]
    # Analysed as possible readers or callers, but never edited or reported.
    readers: list[SourceFile]
    # All the code that could not be parsed or reached, whether or not it is in `skipped`.
    unread: list[Skipped]
    # A Python file's path through a link -> its real path.
    links: dict[str, str]
    # Whether it has a `setup.py`, or a `pyproject.toml` that says how to build it.
    is_installable: bool = False


def read_tree(root: Path, settings: Settings) -> SourceTree:
    if not os.path.isdir(root):
        raise Refusal(f"{root} {'is not a folder' if os.path.exists(root) else 'does not exist'}")
    if not os.access(root, os.R_OK | os.X_OK):
        raise Refusal(f"{root} cannot be read: Permission denied")
    listing = find_sources(root, settings)
    readers = Readers(root.resolve())
    files = []
    paths = (
        nearest(root, listing.paths, settings.only_near) if settings.only_near else listing.paths
    )
    for number, path in enumerate(paths):
        announce(f"Reading files: {100 * number // len(paths)}%")
        try:
            files.append(read_file(path, read_bytes(root / path, max_bytes(path))))
        except (Unreadable, MemoryError) as error:
            readers.give_up(path, error)
    readers.unread += [file.left_out for file in files if file.left_out]
    skipped = listing.skipped + readers.unread
    skipped += _ignored_yet_imported(root, listing.presumed_ignored, files)
    left_out = LeftOut(readers.root, listing)
    readers.read(left_out, files)
    links = left_out.links_to(readers.paths)
    unread = readers.unread + left_out.unread
    skipped.sort(key=lambda each: (each.path, each.reason))
    return SourceTree(root, files, skipped, readers.files, unread, links, _is_installable(root))


def _is_installable(root: Path) -> bool:
    with contextlib.suppress(Unreadable):
        if b"[build-system]" in read_bytes(root / "pyproject.toml", MAX_SETTINGS_BYTES):
            return True
    return os.path.isfile(root / "setup.py")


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
