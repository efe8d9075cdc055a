"""A process and all that descend from it, so that none is left behind."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import psutil  # type: ignore[import-untyped]

_DYING_S = 10


def start_apart(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Out of the reach of Ctrl-C, and in a session by which its orphans can be found."""
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    return subprocess.Popen(command, start_new_session=True, **options)


class ProcessTree:
    def __init__(self, root: int) -> None:
        self._root = root
        self.members: set[Any] = set()
        with contextlib.suppress(psutil.Error):
            self.members.add(psutil.Process(root))

    def refresh(self) -> None:
        """Note who is there now: once its parent has gone, a process cannot be traced."""
        self.members = set(filter(_is_alive, {*self.members, *self._session()}))
        traced: set[Any] = set()
        for process in sorted(self.members, key=lambda each: each.pid):
            if process not in traced:
                with contextlib.suppress(psutil.Error):
                    traced.update(process.children(recursive=True))
        self.members.update(filter(_is_alive, traced))

    def _session(self) -> Iterator[Any]:
        if sys.platform != "win32":
            for pid in psutil.pids():
                with contextlib.suppress(OSError, psutil.Error):
                    if os.getsid(pid) == self._root:
                        yield psutil.Process(pid)

    def terminate(self, grace: float) -> None:
        """Ask them to end, and kill those that are left after `grace` seconds."""
        _to_each(self._others(), psutil.Process.terminate)
        self.kill(grace, is_spared=lambda process: True)

    def suspend(self, is_spared: Callable[[Any], bool]) -> None:
        _to_each([each for each in self._others() if not is_spared(each)], psutil.Process.suspend)

    def kill(self, grace: float, is_spared: Callable[[Any], bool]) -> None:
        """Those that are spared have `grace` seconds to end by themselves."""
        started = time.monotonic()
        while (waited := time.monotonic() - started) < _DYING_S and (left := self._others()):
            doomed = [process for process in left if waited > grace or not is_spared(process)]
            # All stop first, so that none replaces a dead worker or complains about it.
            _to_each(doomed, psutil.Process.suspend)
            _to_each(doomed, psutil.Process.kill)
            time.sleep(0.02)

    def _others(self) -> list[Any]:
        """A process may clear up its own tree."""
        self.refresh()
        return [process for process in self.members if process.pid != os.getpid()]


def _to_each(processes: list[Any], action: Callable[[Any], None]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            action(process)


def _is_alive(process: Any) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
