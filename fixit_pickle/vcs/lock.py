"""Keeps two runs from writing to one tree at once.

A run first leaves a claim in the tree and then looks for others, so of two runs at least one sees
the other. That needs no file lock; the lock on a claim only shows that its run is alive.
"""

import contextlib
import os
import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from ..errors import HalfWay, Refusal
from ..signals import Held, held
from ..source import runs
from ..source.worktree import top_of
from .files import disk_errors_refused

_ATTEMPTS = 6
_MAX_PAUSE_S = 0.1


@contextlib.contextmanager
def writing_to(root: Path, around: Sequence[Path] = ()) -> Iterator[Held]:
    """Refuses while a run writes in `root` or a folder `around`, or has left those half done."""
    own = {root, top_of(root) or root}
    around = sorted({*own, *around})
    with held() as signals, disk_errors_refused():
        file, ended = _claim_alone(root, around)
        ours = [Path(file.name)]
        try:
            for folder in around:
                if folder not in own and runs.is_unfinished(folder):
                    raise Refusal(runs.interruption(folder))
            yield signals
        except HalfWay:
            # The claim of an unfinished run stays, for users who cannot read its record.
            ours.clear()
            raise
        finally:
            _release(file, *ours, *([] if any(map(runs.is_unfinished, around)) else ended))


def _claim_alone(root: Path, around: Sequence[Path]) -> tuple[BinaryIO, list[Path]]:
    """Our open claim, and those of runs that have ended."""
    home = runs.claim_folder(root)
    if not os.access(home, os.W_OK):
        raise Refusal(f"{home} is read-only; make it writable")
    places = {runs.claim_folder(folder): folder for folder in reversed(around)}
    for _ in range(_ATTEMPTS):
        ours = home / f"{runs.CLAIM}{runs.machine()}-{os.urandom(6).hex()}"
        file = ours.open("xb")
        # Where either fails, others cannot tell whether this run is alive, and presume that it is.
        with contextlib.suppress(OSError):
            ours.chmod(0o644)
        with contextlib.suppress(OSError):
            runs.lock(file.fileno(), probe=False)
        others = {
            claim: runs.claimant(claim, tree)
            for place, tree in places.items()
            for claim in runs.claims_in(place)
            if claim != ours
        }
        # Ours is gone if a run saw it before it was locked, and cleared it away.
        if not any(others.values()) and ours.exists():
            return file, list(others)
        _release(file, ours)
        # Two runs that start together both step back.
        time.sleep(random.uniform(0, _MAX_PAUSE_S))
    raise Refusal(next(filter(None, others.values()), f"another fixit-pickle is using {root}"))


def _release(file: BinaryIO, *claims: Path) -> None:
    # Windows cannot remove an open file.
    file.close()
    for claim in claims:
        with contextlib.suppress(OSError):
            claim.unlink()
