"""What a check found, and the files that it could not read."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from ..source.file import Skipped
from .diagnostic import Diagnostic, Place


@dataclass(frozen=True)
class Report:
    """Every path in it is POSIX, and relative to `root`."""

    root: Path
    findings: tuple[Diagnostic, ...]
    skipped: tuple[Skipped, ...]
    # Those of the skipped paths that are the project's own code, and were not left out on purpose.
    unread: tuple[str, ...] = ()
    # Whether `check` exits 1.
    fails: bool = False

    def relative_to(self, root: Path) -> "Report":
        """The same report, with its paths as they are seen from another folder."""
        if root == self.root:
            return self

        def moved(path: str) -> str:
            return Path(os.path.relpath(self.root / path, root)).as_posix()

        def place(old: Place) -> Place:
            return replace(old, path=moved(old.path))

        findings = (
            replace(each, place=place(each.place), evidence=tuple(map(place, each.evidence)))
            for each in self.findings
        )
        skipped = (each._replace(path=moved(each.path)) for each in self.skipped)
        unread = tuple(map(moved, self.unread))
        return Report(root, tuple(findings), tuple(skipped), unread, self.fails)
