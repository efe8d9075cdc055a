"""Reading, comparing and creating the user's files."""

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
        raise changed_meanwhile(changed)


def require_free(root: Path, paths: Iterable[str]) -> None:
    """The disk itself is asked, since only it knows which spellings are one name."""
    for path in paths:
        if os.path.lexists(file := root / path):
            raise Refusal(f"cannot add {path}: something has that name already; move it away")
        if not file.parent.is_dir() or file.resolve() != file:
            raise changed_meanwhile([str(file.parent)])


def changed_meanwhile(paths: Iterable[str]) -> Refusal:
    return Refusal(f"{named(paths)} changed while fixit-pickle was running; run it again")


def require_writable(root: Path, paths: Iterable[str]) -> None:
    for path in paths:
        for each in (root / path, (root / path).parent):
            if each.exists() and not os.access(each, os.W_OK):
                raise Refusal(f"{each} is read-only; make it writable, or exclude {path}")


def write_durably(path: Path, data: bytes, like: Path | None = None) -> None:
    """Create a file: private, or with the owner and permissions of another.

    If `like` is a folder, it gives only the owner, and the umask decides the rest.
    """
    mode = 0o666 if (is_ordinary := like and like.is_dir()) else 0o600
    file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
    try:
        with file:
            if like:
                copy_owner(like, path)
            if like and not is_ordinary:
                with contextlib.suppress(OSError):
                    shutil.copystat(like, path)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        path.unlink()
        raise


@contextlib.contextmanager
def disk_errors_refused() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise Refusal(f"{error.strerror or error}{where}; mend that and run this again") from error


def copy_owner(source: Path, target: Path) -> None:
    # Only root may give a file away, and FAT and some network drives have no permissions.
    if sys.platform != "win32":
        status = source.stat()
        for user, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(target, user, group)
