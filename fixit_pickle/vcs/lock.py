"""Keeps two runs from writing to one tree at once."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..errors import Refusal
from ..source.worktree import top_of
from .files import digest, disk_errors_refused


@contextlib.contextmanager
def writing_to(root: Path) -> Iterator[None]:
    """The system releases the lock when the process ends, however it ends."""
    from filelock import FileLock, Timeout

    tree = top_of(root) or root
    # Not in the tree: cluster file systems often cannot lock. One a user, as /tmp is shared.
    name = digest(os.fsencode(f"{os.path.expanduser('~')}\0{tree}"))[:24]
    with disk_errors_refused():
        try:
            held = FileLock(Path(tempfile.gettempdir(), f"fixit-pickle-{name}.lock")).acquire(0)
        except Timeout as error:
            raise Refusal(f"another fixit-pickle is writing to {tree}; let it finish") from error
        with held:
            yield
