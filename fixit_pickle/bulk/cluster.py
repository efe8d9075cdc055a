"""Analysing on a Dask cluster. Workers share no disk with the coordinator, and get no token."""

import contextlib
import functools
import itertools
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Any

import distributed

from ..engine.registry import GROUP
from ..errors import Refusal
from ..source.git import require_git
from .address import without_secrets
from .failure import Failure
from .job import Analysis, Recipe, analyse
from .repository import Repository
from .sandbox import Sandbox

# Dask's own types are too loose to check against.
_dask: Any = distributed
_TASKS_PER_THREAD = 2
_POLL_SECONDS = 1.0
# How long the cluster may have no worker before the coordinator does the rest itself.
_PATIENCE_SECONDS = 60.0

# None leaves the repository to the coordinator.
Outcome = Analysis | Failure | None


class Cluster:
    def __init__(self, address: str, timeout: float, warn: Callable[[str], None]) -> None:
        self._timeout = timeout
        self._warn = warn
        # Dask uses neither, and would put them in its logs.
        if without_secrets(address) != address:
            raise Refusal("--scheduler takes tcp://HOST:PORT, with no login or query")
        try:
            self._client = _dask.Client(address, set_as_default=False, direct_to_workers=False)
        except (OSError, ValueError) as error:
            raise Refusal(f"cannot reach a Dask scheduler at {address}: {error}") from error
        try:
            self._require_same_tool()
        except BaseException:
            self._client.close()
            raise

    def _require_same_tool(self) -> None:
        ours = version("fixit-pickle")
        for worker, theirs in self._client.run(version, "fixit-pickle", on_error="return").items():
            if theirs != ours and isinstance(theirs, str | ImportError):
                has = theirs if isinstance(theirs, str) else "none"
                raise Refusal(
                    f"install fixit-pickle {ours} on the Dask worker {worker}: it has {has}"
                )

    def analyses(
        self, repositories: Iterable[Repository], recipe: Recipe
    ) -> Iterator[tuple[Repository, Outcome]]:
        """Each exactly once, as it is done. Few are in flight, so that results don't pile up."""
        waiting = iter(repositories)
        running: dict[Any, Repository] = {}
        some_done = threading.Event()
        last_worker_seen = time.monotonic()
        while time.monotonic() - last_worker_seen < _PATIENCE_SECONDS:
            threads = self._threads()
            if threads is None:
                break
            if threads:
                last_worker_seen = time.monotonic()
            room = max(threads * _TASKS_PER_THREAD, 1) - len(running)
            for repository in itertools.islice(waiting, max(room, 0)):
                if not (future := self._submit(repository, recipe)):
                    yield repository, None
                else:
                    running[future] = repository
                    future.add_done_callback(lambda _: some_done.set())
            if not running:
                break
            some_done.wait(_POLL_SECONDS)
            some_done.clear()
            for future in [future for future in running if future.done()]:
                repository = running.pop(future)
                yield repository, self._outcome(future, repository)
        rest = [*running.values(), *waiting]
        running.clear()
        if rest:
            self._warn(f"the cluster has no workers left; doing the last {len(rest)} here")
        yield from ((repository, None) for repository in rest)

    def _threads(self) -> int | None:
        """None once the scheduler is gone."""
        with contextlib.suppress(OSError, CancelledError):
            if self._client.status == "running":
                return int(sum(self._client.nthreads().values()))
        return None

    def _submit(self, repository: Repository, recipe: Recipe) -> Any:
        # A client that has just lost its scheduler raises a bare Exception.
        with contextlib.suppress(Exception):
            task = (repository, recipe, self._timeout, _installation())
            return self._client.submit(_on_worker, *task, pure=False)
        return None

    def _outcome(self, future: Any, repository: Repository) -> Outcome:
        try:
            outcome: Outcome = future.result(_PATIENCE_SECONDS)
        except Exception as error:
            self._warn(f"the cluster lost {repository.name} ({error!r}); doing it here")
            return None
        finally:
            future.release()
        return outcome

    def close(self) -> None:
        with contextlib.suppress(OSError):
            if self._client.status == "running":
                self._client.run(_release_sandbox, self._timeout, on_error="ignore")
        self._client.close()


@functools.cache
def _sandbox(timeout: float) -> Sandbox:
    return Sandbox(timeout)


def _release_sandbox(timeout: float) -> None:
    # Only the idle children: another run may be using this worker.
    _sandbox(timeout).release_idle()


@functools.cache
def _installation() -> str:
    rules = ", ".join(sorted(entry_points(group=GROUP).names))
    return f"fixit-pickle {version('fixit-pickle')} with the rules {rules}"


def _on_worker(repository: Repository, recipe: Recipe, timeout: float, expected: str) -> Outcome:
    # A worker that lacks one of an organisation's own rules would call repositories clean.
    if _installation() != expected:
        raise Refusal(f"a worker has {_installation()}, not {expected}")
    require_git()
    if repository.is_local and not os.path.isdir(repository.url):
        return None
    home = _dask.get_worker().local_directory
    with tempfile.TemporaryDirectory(dir=home, ignore_cleanup_errors=True) as scratch:
        try:
            return _sandbox(timeout).call(analyse, repository, recipe, Path(scratch))
        except Failure as failure:
            return Failure(str(failure))
