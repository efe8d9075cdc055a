"""The same random numbers in both runs of `--compare`."""

import sys
from typing import Any, List

from .channel import SETTINGS

SEEDERS = {"random": "seed", "numpy.random": "seed", "torch": "manual_seed"}
_importing_in_worker: List[bool] = []


def on_import(module: Any) -> None:
    if not _importing_in_worker:
        _seed(module, 0)


def on_worker_import() -> None:
    """What a worker draws while it imports the script differs from the parent's, and must here."""
    _importing_in_worker.append(True)
    if SETTINGS["compare"] and "random" in sys.modules:
        _seed(sys.modules["random"], 1)


def on_worker_ready() -> None:
    _importing_in_worker.clear()
    if SETTINGS["compare"]:
        for name in SEEDERS.keys() & sys.modules.keys():
            _seed(sys.modules[name], 0)


def _seed(module: Any, seed: int) -> None:
    # The name may be that of a file of the user's.
    seeder = getattr(module, SEEDERS[module.__name__], None)
    if seeder:
        seeder(seed)
