"""A command's process and all that descend from it, so that none is left behind."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import psutil  # type: ignore[import-untyped]

# These remove the semaphores and shared memory of the others, and then exit by themselves.
_JANITORS = (
    "multiprocessing.resource_tracker import main",
    "multiprocessing.semaphore_tracker import main",
    "torch_shm_manager",
)
_JANITOR_S = 3
_DYING_S = 10
_STDERR = 2


class Family:
    def __init__(self, command: Sequence[str], env: Mapping[str, str], marker: str) -> None:
        """`marker` names a variable of `env` whose value no other process has."""
        self._marker = (marker, env[marker])
        # The program's output goes to stderr, which leaves stdout to the report.
        if sys.platform == "win32":
            flags = subprocess.CREATE_NEW_PROCESS_GROUP
            self.root = subprocess.Popen(command, env=env, stdout=_STDERR, creationflags=flags)
        else:
            self.root = subprocess.Popen(command, env=env, stdout=_STDERR, start_new_session=True)
        self._members: set[Any] = {psutil.Process(self.root.pid)}

    def adopt(self, pid: int) -> None:
        """A process that reported in. In a container, its id may be a stranger's out here."""
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            name, value = self._marker
            if process not in self._members and process.environ().get(name) == value:
                self._members.add(process)

    def refresh(self) -> None:
        """Note who is there now: once its parent has gone, a process cannot be traced."""
        self._members = set(filter(_is_alive, self._members))
        for process in self._session():
            self._members.add(process)
        traced: set[Any] = set()
        for process in sorted(self._members, key=lambda each: each.pid):
            if process not in traced:
                with contextlib.suppress(psutil.Error):
                    traced.update(process.children(recursive=True))
        self._members.update(filter(_is_alive, traced))

    def _session(self) -> Iterator[Any]:
        if sys.platform != "win32":
            for pid in psutil.pids():
                with contextlib.suppress(OSError, psutil.Error):
                    if os.getsid(pid) == self.root.pid and _is_alive(found := psutil.Process(pid)):
                        yield found

    def end(self) -> None:
        """Kill, not terminate: a SIGTERM handler may overwrite a checkpoint on its way out."""
        started = time.monotonic()
        while (waited := time.monotonic() - started) < _DYING_S:
            self.refresh()
            if not self._members:
                break
            doomed = [p for p in self._members if waited > _JANITOR_S or not _is_janitor(p)]
            # All stop first, so that none replaces a dead worker or complains about it.
            for action in (psutil.Process.suspend, psutil.Process.kill):
                for process in doomed:
                    with contextlib.suppress(psutil.Error):
                        action(process)
            time.sleep(0.02)
        self.root.poll()


def _is_alive(process: Any) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def _is_janitor(process: Any) -> bool:
    try:
        return any(name in word for word in process.cmdline() for name in _JANITORS)
    except psutil.Error:
        return False
