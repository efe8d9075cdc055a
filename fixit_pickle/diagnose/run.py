"""One run of the user's command with the probe in it, from its start to its last process."""

import json
import os
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from .. import signals
from ..errors import Refusal
from .family import Family
from .probe.channel import VARIABLE

Event = dict[str, Any]

_PROBE = Path(__file__).with_name("probe")
_POLL_S = 0.05
_REFRESH_S = 0.5
_SAVE_S = 60


@dataclass(frozen=True)
class Limits:
    batches: int
    timeout: float
    # A pool often prepares for something else, so its program gets this long to go on to that.
    pool_grace: float = 10


class Ending(StrEnum):
    EXITED = "exited"
    STOPPED = "stopped"
    TIMED_OUT = "timed-out"


@dataclass(frozen=True)
class Run:
    method: str
    ending: Ending
    # None unless the program exited by itself.
    status: int | None
    events: tuple[Event, ...]

    def of(self, *kinds: str) -> list[Event]:
        return [event for event in self.events if event["event"] in kinds]


def run(command: Sequence[str], method: str, limits: Limits, compare: bool = False) -> Run:
    with (
        signals.as_interrupts(),
        tempfile.TemporaryDirectory(prefix="fixit-", ignore_cleanup_errors=True) as folder,
    ):
        settings = {"folder": folder, "method": method, "batches": limits.batches}
        env = _environment(_install_probe(Path(folder)), {**settings, "compare": compare})
        try:
            family = Family(command, env, VARIABLE)
        except OSError as error:
            raise Refusal(_cannot_run(command[0], error)) from error
        inbox = _Inbox(Path(folder), family)
        try:
            ending = _watch(family, inbox, limits)
            status = family.root.returncode if ending is Ending.EXITED else None
        finally:
            try:
                _let_saves_finish(family, inbox)
            finally:
                with signals.ignored():
                    family.end()
        return Run(method, ending, status, tuple(sorted(inbox.events, key=lambda e: e["time"])))


def _cannot_run(program: str, error: OSError) -> str:
    hint = "; name the interpreter too, as in `-- python train.py`" if ".py" in program else ""
    return f"cannot run {program}: {error.strerror}{hint}"


def _install_probe(folder: Path) -> Path:
    """A copy, so that the user's Python sees nothing else of this tool's environment."""
    package = folder / "site" / "_fixit_pickle_probe"
    package.mkdir(parents=True)
    for source in _PROBE.glob("*.py"):
        shutil.copy(source, package.parent if source.stem == "sitecustomize" else package)
    return package.parent


def _environment(site: Path, settings: dict[str, object]) -> dict[str, str]:
    env = dict(os.environ, PYTHONDONTWRITEBYTECODE="1", PYTHONUNBUFFERED="1")
    env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(site), env.get("PYTHONPATH"))))
    env[VARIABLE] = json.dumps(settings)
    if settings["compare"]:
        env.setdefault("PYTHONHASHSEED", "0")
    return env


class _Inbox:
    def __init__(self, folder: Path, family: Family) -> None:
        self._folder = folder
        self._family = family
        self._offsets: Counter[Path] = Counter()
        self.events: list[Event] = []
        self.counts: Counter[str] = Counter()

    def collect(self) -> list[Event]:
        new: list[Event] = []
        for path in self._folder.glob("*.events"):
            with path.open("rb") as file:
                file.seek(self._offsets[path])
                whole, newline, _ = file.read().rpartition(b"\n")
            self._offsets[path] += len(whole + newline)
            new += map(json.loads, whole.splitlines())
        for event in new:
            if event["event"] in ("loaded", "ready"):
                self._family.adopt(event["pid"])
        self.events += new
        self.counts.update(event["event"] for event in new)
        return new


def _watch(family: Family, inbox: _Inbox, limits: Limits) -> Ending:
    deadline, refresh_at = time.monotonic() + limits.timeout, 0.0
    pool_deadline, may_load = float("inf"), False
    while True:
        has_exited = family.root.poll() is not None
        new = inbox.collect()
        now = time.monotonic()
        if any(event.get("is_last") for event in new):
            return Ending.STOPPED
        if has_exited:
            return Ending.EXITED
        # With the DataLoader imported, its batches are what is waited for.
        may_load = may_load or any(event.get("may_load") for event in new)
        if inbox.counts["result"] >= limits.batches and not may_load:
            pool_deadline = min(pool_deadline, now + limits.pool_grace)
            if now >= min(pool_deadline, deadline):
                return Ending.STOPPED
        if now >= deadline:
            return Ending.TIMED_OUT
        if now >= refresh_at:
            family.refresh()
            refresh_at = now + _REFRESH_S
        time.sleep(_POLL_S)


def _let_saves_finish(family: Family, inbox: _Inbox) -> None:
    deadline, counts = time.monotonic() + _SAVE_S, inbox.counts
    while True:
        inbox.collect()
        is_saving = counts["saving"] > counts["saved"] + counts["not-saved"]
        if not is_saving or family.root.poll() is not None or time.monotonic() > deadline:
            return
        time.sleep(_POLL_S)
