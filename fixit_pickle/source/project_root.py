"""Which folder holds the whole project that a file or a subfolder belongs to."""

import os
from itertools import takewhile
from pathlib import Path

from .settings import settings_file, up_to_repository

_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "environment.yml")


def project_root(folder: Path) -> Path:
    """For an absolute folder. The surest sign wins, and of equal signs the nearest."""
    lineage = [folder, *takewhile(_may_be_project, list(up_to_repository(folder))[1:])]
    configured = settings_file(folder)
    if configured and configured.parent in lineage:
        return configured.parent
    for markers in ((".git",), _MARKERS):
        for each in lineage:
            if any(os.path.exists(each / marker) for marker in markers):
                return each
    # A download with no packaging at all: people run the tool from where they run the scripts.
    here = working_folder()
    if here in lineage and any(here.glob("*.py")):
        return here
    return next((each for each in lineage if not os.path.exists(each / "__init__.py")), folder)


def working_folder() -> Path:
    return Path(os.path.realpath(os.curdir))


def is_catch_all(folder: Path) -> bool:
    """A home, a folder for temporary files or a whole drive holds many unrelated things."""
    names = (os.path.expanduser("~"), os.environ.get("TMPDIR") or os.environ.get("TEMP"), "/tmp")
    return folder == folder.parent or str(folder) in {os.path.realpath(n) for n in names if n}


def _may_be_project(folder: Path) -> bool:
    return not is_catch_all(folder)
