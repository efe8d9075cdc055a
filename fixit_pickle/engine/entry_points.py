"""The entry points of one group.

Importing importlib.metadata takes a third as long as importing typer, on every run. Packages in
plain folders, which is nearly always all of them, are therefore read without it.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

_METADATA_FOLDERS = (".dist-info", ".egg-info")


def entry_points_of(group: str) -> list[tuple[str, str]]:
    """The name and the `module:attribute` of each."""
    if not any(map(os.path.isfile, sys.path)):
        if found := [entry for folder in _distributions() for entry in _read(folder, group)]:
            return found
    # Zip files and frozen programs.
    from importlib.metadata import entry_points

    return [(entry.name, entry.value) for entry in entry_points(group=group)]


def _distributions() -> Iterator[Path]:
    """Of two installs of one package, only the first on the path counts."""
    seen = set()
    for folder in sys.path:
        try:
            names = sorted(os.listdir(folder or os.curdir))
        except OSError:
            continue
        for name in names:
            if name.endswith(_METADATA_FOLDERS):
                package = name.rpartition(".")[0].partition("-")[0].replace(".", "_").lower()
                if package not in seen:
                    seen.add(package)
                    yield Path(folder, name)


def _read(distribution: Path, group: str) -> Iterator[tuple[str, str]]:
    try:
        text = (distribution / "entry_points.txt").read_text("utf-8", errors="replace")
    except OSError:
        return
    for line in map(str.strip, text.partition(f"[{group}]")[2].splitlines()):
        if line.startswith("["):
            return
        if entry := re.match(r"([^#;=][^=]*?)\s*=\s*([^\[]*[^\[\s])", line):
            yield entry[1], entry[2]
