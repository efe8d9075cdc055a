"""The working folder before a run, for the writes that the probe cannot see coming."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ..source.project_root import is_catch_all
from .probe import originals

_MAX_FILES = 2000
# A folder with more entries than this is a data set.
_MAX_ENTRIES = 500
_MAX_COPIED = 64 << 20
_NOT_WORK = ("node_modules", "__pycache__", "site-packages", "lock.mdb", "fixit-pickle-kept")


def take(root: Path, folder: Path) -> None:
    """Copies of the smallest files. The rest get a hard link, which outlasts a deletion."""
    sizes = dict(islice(_files(root), _MAX_FILES))
    total = 0
    for path in sorted(sizes, key=sizes.__getitem__):
        total += sizes[path]
        with contextlib.suppress(OSError):
            # The user may be sending this tool's own output there.
            if not any(os.path.samestat(os.stat(path), os.fstat(stream)) for stream in (1, 2)):
                copy = os.link if total > _MAX_COPIED else shutil.copy2
                originals.record(originals.entry_for(str(folder), path), path, copy)


def _files(root: Path) -> Iterator[tuple[str, int]]:
    """The nearest first."""
    folders = [] if is_catch_all(root) else [str(root)]
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(folder) as listing:
            entries = list(islice(listing, _MAX_ENTRIES + 1))
            is_foreign = len(entries) > _MAX_ENTRIES or any(e.name == "pyvenv.cfg" for e in entries)
            for each in () if is_foreign and folder != folders[0] else entries:
                if each.name.startswith(".") or each.name in _NOT_WORK:
                    continue
                if each.is_dir(follow_symlinks=False):
                    folders.append(each.path)
                elif each.is_file(follow_symlinks=False):
                    yield each.path, each.stat().st_size
