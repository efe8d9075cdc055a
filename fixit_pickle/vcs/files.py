"""Replacing files so that each is, at every moment, either all old or all new."""

import contextlib
import hashlib
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ..errors import Refusal

_MAX_NAMED = 5


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def named(paths: Iterable[str]) -> str:
    ordered = sorted(paths)
    more = f" and {len(ordered) - _MAX_NAMED} more" if len(ordered) > _MAX_NAMED else ""
    return ", ".join(ordered[:_MAX_NAMED]) + more


def content_of(root: Path, path: str) -> bytes | None:
    """None if the file is gone, or if the way to it now leads through a link."""
    file = root / path
    if not file.is_file() or file.resolve() != file:
        return None
    return file.read_bytes()


def require_unchanged(root: Path, expected: Mapping[str, bytes]) -> None:
    if changed := [path for path, data in expected.items() if content_of(root, path) != data]:
        raise Refusal(f"{named(changed)} changed while fixit-pickle was running; run it again")


def require_writable(root: Path, paths: Iterable[str]) -> None:
    for path in paths:
        for each in (root / path, (root / path).parent):
            if not os.access(each, os.W_OK):
                raise Refusal(f"{each} is read-only; make it writable, or exclude {path}")


def write_durably(path: Path, data: bytes, like: Path | None = None) -> None:
    """Create a file, with the owner and permissions of another."""
    with path.open("xb") as file:
        if like:
            _copy_attributes(like, path)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def replace_files(root: Path, old: Mapping[str, bytes], new: Mapping[str, bytes]) -> None:
    """Every draft is written before the first rename, so a full disk changes nothing."""
    remove_drafts(root, new)
    try:
        for path, data in new.items():
            write_durably(_draft(root / path), data, like=root / path)
        for path in new:
            require_unchanged(root, {path: old[path]})
            _draft(root / path).replace(root / path)
    finally:
        remove_drafts(root, new)


def remove_drafts(root: Path, paths: Iterable[str]) -> None:
    for path in paths:
        _draft(root / path).unlink(missing_ok=True)


@contextlib.contextmanager
def disk_errors_refused() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise Refusal(f"{error.strerror or error}{where}; mend that and run this again") from error


def _draft(file: Path) -> Path:
    # Beside the file, since a rename is one step only within a file system.
    return file.with_name(f".fixit-pickle-{digest(os.fsencode(file.name))[:16]}.tmp")


def _copy_attributes(source: Path, target: Path) -> None:
    # Only root may give a file away, and FAT and some network drives have no permissions.
    if sys.platform != "win32":
        status = source.stat()
        for user, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(target, user, group)
    with contextlib.suppress(OSError):
        shutil.copystat(source, target)
