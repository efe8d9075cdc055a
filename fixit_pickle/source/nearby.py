"""The files that imports link most closely to some others, told without parsing any."""

import contextlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from .causes import Unreadable
from .limits import max_bytes, read_bytes

# About a second's work.
_NEARBY_BYTES = 500_000
_IMPORT = re.compile(rb"(?:from|import)[ \t]+[\w.][\w., \t]*(?:\([^)]{0,2000})?")
_WORD = re.compile(rb"\w+")


def nearest(root: Path, paths: list[str], named: Collection[str]) -> list[str]:
    """The named files, and as many of the others as are quick to analyse."""
    sizes, imported = dict.fromkeys(paths, 0), defaultdict[str, set[bytes]](set)
    for path in paths:
        with contextlib.suppress(Unreadable):
            data = read_bytes(root / path, max_bytes(path))
            sizes[path] = len(data)
            imported[path].update(_WORD.findall(b" ".join(_IMPORT.findall(data))))
    if sum(sizes.values()) <= _NEARBY_BYTES:
        return paths
    names = {path: _import_name(path) for path in paths}
    found = [path for path in paths if path in named]
    room, others = _NEARBY_BYTES, set(paths).difference(found)
    for path in found:
        linked = [p for p in others if names[p] in imported[path] or names[path] in imported[p]]
        # Of namesakes, the one in the nearest folder is likeliest to be meant.
        for each in sorted(linked, key=lambda p: (-len(posixpath.commonpath([p, path])), p)):
            others.remove(each)
            if sizes[each] <= room:
                found.append(each)
                room -= sizes[each]
    return sorted(found, key=paths.index)


def _import_name(path: str) -> bytes:
    stem = posixpath.splitext(path)[0].removesuffix("/__init__")
    return posixpath.basename(stem).encode(errors="replace")
