"""Replacing files without overwriting any: what is displaced is kept until it has been compared."""

import contextlib
import ctypes
import itertools
import os
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ..errors import HalfWay, warn
from .files import (
    changed_meanwhile,
    content_of,
    digest,
    named,
    require_free,
    require_unchanged,
    write_durably,
)

# Beside the file, since a rename is one step only within a file system.
_DRAFT, _SPARE, _ASIDE = ".tmp", ".swap", ".aside"
_AT_FDCWD, _EXCHANGE = -100, 2


@contextlib.contextmanager
def replacing(root: Path, old: Mapping[str, bytes], new: Mapping[str, bytes]) -> Iterator[None]:
    """The new files are in place within the block, and stay unless it raises.

    All are written before the first is moved, so going back needs no space on the disk.
    A path that only `new` has is added, and one that only `old` has is removed.
    """
    # Added first and removed last, so that a kill leaves no import without its module.
    paths = sorted({**new, **old}, key=lambda path: (path in old, path not in new))
    swapped, known = [], {p: [digest(side[p]) for side in (old, new) if p in side] for p in paths}
    try:
        for path in paths:
            clear_beside(file := root / path, known[path])
            if path in new:
                like = file if path in old else file.parent
                write_durably(_beside(file, _DRAFT), new[path], like)
                _beside(file, _DRAFT).rename(_beside(file, _SPARE))
        for path in paths:
            if path in old:
                require_unchanged(root, {path: old[path]})
            else:
                require_free(root, [path])
            try:
                _swap(root / path, adds=path not in old, removes=path not in new)
            except FileExistsError:
                raise changed_meanwhile([path]) from None
            swapped.append(path)
            if content_of(root, _beside(Path(path), _SPARE).as_posix()) != old.get(path):
                raise changed_meanwhile([path])
        yield
    except BaseException as error:
        if stuck := [path for path in swapped if not _swap_back(root, path, old, new)]:
            cause = str(error) or "interrupted"
            raise HalfWay(f"{cause}; {named(stuck)} was edited, or cannot be put back") from error
        raise
    finally:
        for path in paths:
            clear_beside(root / path, known[path])


def clear_beside(file: Path, known: Collection[str | None]) -> None:
    """Remove what `replacing` left. A version with an unknown digest is an edit, and is kept."""
    draft, spare, aside = (_beside(file, suffix) for suffix in (_DRAFT, _SPARE, _ASIDE))
    if os.path.lexists(draft):
        draft.unlink()
    put_back(file)
    for each in filter(os.path.lexists, (spare, aside)):
        if each.is_file() and digest(each.read_bytes()) in known:
            each.unlink()
            continue
        names = (file.with_name(f"{file.name}.edited-{n}") for n in itertools.count(1))
        copy = each.rename(next(itertools.filterfalse(os.path.lexists, names)))
        warn(f"{file} was saved while it was being replaced; that version is kept as {copy}")


def put_back(file: Path) -> bool:
    """Returns whether a run had been killed while it had the file set aside."""
    is_aside = os.path.lexists(_beside(file, _ASIDE)) and not os.path.lexists(file)
    if is_aside:
        _rename_if_free(_beside(file, _ASIDE), file)
    return is_aside


def _beside(file: Path, suffix: str) -> Path:
    return file.with_name(f".fixit-pickle-{digest(os.fsencode(file.name))[:16]}{suffix}")


def _swap_back(root: Path, path: str, old: Collection[str], new: Mapping[str, bytes]) -> bool:
    with contextlib.suppress(OSError):
        if content_of(root, path) == new.get(path):
            _swap(root / path, adds=path not in new, removes=path not in old)
            return True
    return False


def _swap(file: Path, adds: bool, removes: bool) -> None:
    """The file and its spare change places. Raises FileExistsError if an editor came between."""
    spare, aside = _beside(file, _SPARE), _beside(file, _ASIDE)
    if adds:
        _rename_if_free(spare, file)
    elif removes:
        file.rename(spare)
    elif not _exchanged(spare, file):
        file.rename(aside)
        _rename_if_free(spare, file)
        aside.rename(spare)


def _exchanged(one: Path, other: Path) -> bool:
    """In one step, which Linux and macOS can do on local disks. Python has no call for it."""
    if sys.platform == "win32":
        return False
    # Audit hooks see it as they see any other rename.
    sys.audit("os.rename", one, other, -1, -1)
    system, a, b = ctypes.CDLL(None), os.fsencode(one), os.fsencode(other)
    if hasattr(system, "renameat2"):
        return not system.renameat2(_AT_FDCWD, a, _AT_FDCWD, b, _EXCHANGE)
    return hasattr(system, "renamex_np") and not system.renamex_np(a, b, _EXCHANGE)


def _rename_if_free(source: Path, target: Path) -> None:
    if sys.platform == "win32":
        source.rename(target)
        return
    try:
        os.link(source, target)
    except OSError:
        # Some file systems have no hard links. If the name is taken, this fails as well.
        write_durably(target, source.read_bytes(), like=source)
    source.unlink()
