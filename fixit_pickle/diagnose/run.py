"""One run of the user's command with the probe in it, from its start to its last process."""

import json
import os
import shutil
import sys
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
from .keeper import Keeper
from .probe.channel import VARIABLE

Event = dict[str, Any]

_PROBE = Path(__file__).with_name("probe")
_POLL_S = 0.05
_REFRESH_S = 0.5


@dataclass(frozen=True)
class Limits:
    batches: int = 4
    timeout: float = 300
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
    # The processes that were still there at the end.
    alive: frozenset[int]

    def of(self, *kinds: str) -> list[Event]:
        return [event for event in self.events if event["event"] in kinds]

    @property
    def workers(self) -> int:
        """Those that got as far as running, by the method in question."""
        skipped = {e["child"] for e in self.of("started") if e["method"] == "fork" != self.method}
        return sum(e["is_worker"] and e["pid"] not in skipped for e in self.of("ready"))

    @property
    def has_forked(self) -> bool:
        return any(event["method"] == "fork" for event in self.of("started"))

    @property
    def compared(self) -> dict[tuple[object, ...], Event]:
        """The batches and results that have a fingerprint."""
        return {tuple(e["key"]): e for e in self.of("batch", "result") if "key" in e}


def run(command: Sequence[str], settings: Event, limits: Limits, keeper: Keeper) -> Run:
    with (
        tempfile.TemporaryDirectory(prefix="fixit-", ignore_cleanup_errors=True) as folder,
        keeper.guarding() as kept,
    ):
        settings = {**settings, "folder": folder, "kept": kept, "batches": limits.batches}
        env = _environment(_install_probe(Path(folder)), settings)
        try:
            family = Family(command, env, VARIABLE)
        except OSError as error:
            raise Refusal(_cannot_run(command[0], error)) from error
        inbox = _Inbox(Path(folder), family)
        try:
            ending = _watch(family, inbox, keeper, limits)
            status = family.root.returncode if ending is Ending.EXITED else None
            family.refresh()
            alive = frozenset(process.pid for process in family.members)
            inbox.collect()
        finally:
            with signals.ignored():
                keeper.note_open(family.end())
        events = tuple(sorted(inbox.events, key=lambda event: event["time"]))
        return Run(settings["method"], ending, status, events, alive)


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
        return new


def _watch(family: Family, inbox: _Inbox, keeper: Keeper, limits: Limits) -> Ending:
    deadline, refresh_at = time.monotonic() + limits.timeout, 0.0
    pool_deadline, may_load, results = float("inf"), False, 0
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
        results += sum(event["event"] == "result" for event in new)
        if results >= limits.batches and not may_load:
            pool_deadline = min(pool_deadline, now + limits.pool_grace)
            if now >= min(pool_deadline, deadline):
                return Ending.STOPPED
        if now >= deadline:
            return Ending.TIMED_OUT
        # A shell's redirection may last no longer than the Python that has just started.
        if now >= refresh_at or any(event["event"] == "loaded" for event in new):
            family.refresh()
            # On Windows, listing open files takes seconds.
            if sys.platform != "win32":
                keeper.note_open(family.written_files())
            refresh_at = now + _REFRESH_S
        time.sleep(_POLL_S)
