"""Which folder holds the whole project that a file or a subfolder belongs to."""

import contextlib
import os
import re
from itertools import pairwise, takewhile
from pathlib import Path

from .causes import Unreadable
from .limits import MAX_SOURCE_BYTES, read_bytes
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
    # A download with no packaging at all.
    root = folder
    for inner, outer in pairwise(lineage):
        if (inner == root and os.path.exists(inner / "__init__.py")) or _imports(outer, inner.name):
            root = outer
    return root


def folders_around(root: Path) -> list[Path]:
    """For a folder that is analysed by itself: its parents, to the top of what it is part of."""
    parents = list(takewhile(_may_be_project, list(up_to_repository(root))[1:]))
    top = parents[-1] if parents and os.path.exists(parents[-1] / ".git") else project_root(root)
    return [each for each in parents if each.is_relative_to(top)]


def _imports(folder: Path, name: str) -> bool:
    """Whether a script in the folder imports a subfolder, or puts it on its path."""
    word = re.escape(os.fsencode(name))
    use = re.compile(
        rb"^[ \t]*(?:from|import)\s+%s[\s.]|sys\.path.*[/'\"]%s[/'\"]" % (word, word), re.M
    )
    for script in folder.glob("*.py"):
        with contextlib.suppress(Unreadable):
            if use.search(read_bytes(script, MAX_SOURCE_BYTES)):
                return True
    return False


def working_folder() -> Path:
    return Path(os.path.realpath(os.curdir))


def is_catch_all(folder: Path) -> bool:
    """A home, a folder for temporary files or a whole drive holds many unrelated things."""
    names = (os.path.expanduser("~"), os.environ.get("TMPDIR") or os.environ.get("TEMP"), "/tmp")
    return folder == folder.parent or str(folder) in {os.path.realpath(n) for n in names if n}


def _may_be_project(folder: Path) -> bool:
    return not is_catch_all(folder)
