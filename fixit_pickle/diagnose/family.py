"""The processes of the command that `verify` runs."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import psutil  # type: ignore[import-untyped]

from ..process_tree import ProcessTree, start_apart

# These remove the semaphores and shared memory of the others, and then exit by themselves.
_JANITORS = (
    "multiprocessing.resource_tracker import main",
    "multiprocessing.semaphore_tracker import main",
    "torch_shm_manager",
)
_JANITOR_S = 3
_STDERR = 2


class Family(ProcessTree):
    def __init__(self, command: Sequence[str], env: Mapping[str, str], marker: str) -> None:
        """`marker` names a variable of `env` whose value no other process has."""
        self._marker = (marker, env[marker])
        # The program's output goes to stderr, which leaves stdout to the report.
        self.root = start_apart(_as_a_shell_would(command), env=env, stdout=_STDERR)
        super().__init__(self.root.pid)

    def adopt(self, pid: int) -> None:
        """A process that reported in. In a container, its id may be a stranger's out here."""
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            name, value = self._marker
            if process not in self.members and process.environ().get(name) == value:
                self.members.add(process)

    def written_files(self) -> Iterator[str]:
        """Only Linux tells the mode, so elsewhere these are all that are open."""
        for process in self.members:
            with contextlib.suppress(psutil.Error, OSError, RuntimeError):
                yield from (f.path for f in process.open_files() if getattr(f, "mode", "") != "r")

    def end(self) -> list[str]:
        """Returns the files that are left unfinished."""
        self.suspend(is_spared=_is_janitor)
        try:
            return list(self.written_files())
        finally:
            # Kill, not terminate: a SIGTERM handler may overwrite a checkpoint on its way out.
            self.kill(_JANITOR_S, is_spared=_is_janitor)
            self.root.poll()


def _as_a_shell_would(command: Sequence[str]) -> list[str]:
    """Windows looks beside the running interpreter before PATH, and so misses an active venv."""
    program = command[0] if os.path.dirname(command[0]) else shutil.which(command[0])
    if program is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    return [program, *command[1:]]


def _is_janitor(process: Any) -> bool:
    try:
        return any(name in word for word in process.cmdline() for name in _JANITORS)
    except psutil.Error:
        return False
