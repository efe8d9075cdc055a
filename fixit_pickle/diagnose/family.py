"""The processes of the command that `verify` runs."""

import contextlib
from collections.abc import Mapping, Sequence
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
        self.root = start_apart(command, env=env, stdout=_STDERR)
        super().__init__(self.root.pid)

    def adopt(self, pid: int) -> None:
        """A process that reported in. In a container, its id may be a stranger's out here."""
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            name, value = self._marker
            if process not in self.members and process.environ().get(name) == value:
                self.members.add(process)

    def end(self) -> None:
        """Kill, not terminate: a SIGTERM handler may overwrite a checkpoint on its way out."""
        self.kill(_JANITOR_S, is_spared=_is_janitor)
        self.root.poll()


def _is_janitor(process: Any) -> bool:
    try:
        return any(name in word for word in process.cmdline() for name in _JANITORS)
    except psutil.Error:
        return False
