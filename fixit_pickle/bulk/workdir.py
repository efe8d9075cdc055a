"""The work folder, a stored format.

fixit-pickle-work.json   its version, and when the last API writes were made
lock                     held while a run lasts
clones/KEY               only ever holds finished clones
clones/KEY.old           a clone while it is being replaced
patches/KEY.patch
scratch/                 the current run's own; emptied by the next
"""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import Refusal
from .files import remove_tree, replacing
from .report import report_files

VERSION = 1
_STATE = "fixit-pickle-work.json"
_FOLDERS = ("clones", "patches", "scratch")


def is_workdir(folder: Path) -> bool:
    return os.path.isfile(folder / _STATE)


@dataclass(frozen=True)
class Workdir:
    root: Path

    @property
    def scratch(self) -> Path:
        return self.root / "scratch"

    def clone(self, key: str) -> Path:
        return self.root / "clones" / key

    def patch(self, key: str) -> Path:
        return self.root / "patches" / f"{key}.patch"

    def writes(self) -> list[float]:
        """Also checks that this version of the tool may use the folder."""
        file = self.root / _STATE
        if not is_workdir(self.root):
            taken = [name for name in (*_FOLDERS, "lock") if os.path.lexists(self.root / name)]
            if taken:
                raise Refusal(
                    f"{self.root} is not a work folder, yet holds {taken[0]!r}; "
                    "choose another with --workdir"
                )
            return []
        try:
            state = json.loads(file.read_bytes())
            if state["version"] != VERSION:
                raise Refusal(
                    f"{self.root} is a work folder of version {state['version']}, and this "
                    f"fixit-pickle reads version {VERSION}; upgrade it, or choose another --workdir"
                )
            return [float(moment) for moment in state["writes"]]
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise Refusal(f"{file} cannot be read ({error}); choose another --workdir") from error

    def save_writes(self, times: Sequence[float]) -> None:
        with replacing(self.root / _STATE) as file:
            file.write(json.dumps({"version": VERSION, "writes": list(times)}).encode() + b"\n")

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        self.writes()
        with contextlib.ExitStack() as stack:
            try:
                self._create()
                # The system lets go of it when the process ends, in whatever way.
                stack.enter_context(FileLock(self.root / "lock", timeout=0, mode=0o600))
                remove_tree(self.scratch)
                stack.callback(remove_tree, self.scratch)
                self._make_private()
            except Timeout as error:
                raise Refusal(f"another run is using {self.root}; let it finish") from error
            except OSError as error:
                raise Refusal(f"cannot work in {self.root}: {error.strerror}") from error
            yield

    def _create(self) -> None:
        if not is_workdir(self.root):
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            if not os.listdir(self.root):
                (self.root / ".gitignore").write_text("*\n")
            self.save_writes([])

    def _make_private(self) -> None:
        """Only what is ours: the folder itself may be the user's, and hold other things."""
        for name in _FOLDERS:
            (self.root / name).mkdir(0o700, exist_ok=True)
            (self.root / name).chmod(0o700)
        for file in (self.root / _STATE, *report_files(self.root / "report")):
            file.chmod(0o600)
