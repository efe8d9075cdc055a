"""Calling functions in child processes, so that a hang or a crash costs one call.

Plain subprocesses, because a pool cannot stop one task and a Dask worker may not use
multiprocessing. A child is reused, and ends by itself when its parent does.
"""

import contextlib
import gc
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from typing import IO, Any, ParamSpec, TypeVar, cast

from ..errors import Refusal, summary_of
from ..process_tree import ProcessTree, start_apart
from ..source.git import environment
from .failure import Failure

P = ParamSpec("P")
T = TypeVar("T")

# A fresh process now and then, so that nothing a rule leaks adds up.
_CALLS_PER_CHILD = 100
_GRACE_SECONDS = 2


class Sandbox:
    """Thread-safe. It keeps as many children as there were calls at once."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._lock = threading.Lock()
        self._idle: list[_Child] = []
        self._busy: set[_Child] = set()
        self._closed = False

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Whatever goes wrong is raised as a Failure."""
        with self._lock:
            if self._closed:
                raise Failure("the run was stopped")
            child = self._idle.pop() if self._idle else _Child()
            self._busy.add(child)
        reusable = False
        try:
            answer = child.ask((function, args, kwargs), self._timeout)
            reusable = child.calls < _CALLS_PER_CHILD and not child.timed_out
        finally:
            with self._lock:
                self._busy.remove(child)
                if reusable and not self._closed:
                    self._idle.append(child)
                else:
                    child.close()
        if isinstance(answer, Failure):
            raise answer
        return cast(T, answer)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for child in self._busy:
                child.stop()
        self.release_idle()

    def release_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()


class _Child:
    def __init__(self) -> None:
        self.calls = 0
        self.timed_out = False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        # -P keeps the current folder, which may be someone's repository, off sys.path.
        # A session of its own has no terminal on which ssh could prompt.
        self._process = start_apart(
            [sys.executable, "-P", "-c", f"import {__name__} as sandbox; sandbox.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment(),
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)

    def ask(self, request: object, timeout: float) -> object:
        self.calls += 1
        timer = threading.Timer(timeout, self._expire)
        timer.daemon = True
        timer.start()
        try:
            pickle.dump(request, self._requests)
            self._requests.flush()
            return pickle.load(self._answers)
        except (EOFError, OSError, pickle.UnpicklingError):
            if self.timed_out:
                raise Failure(f"stopped after {timeout:g} s; --timeout allows more") from None
            raise Failure(f"crashed: {self._cause_of_death()}") from None
        finally:
            timer.cancel()

    def _expire(self) -> None:
        self.timed_out = True
        self.stop()

    def _cause_of_death(self) -> str:
        self.stop()
        status = self._process.wait()
        if status < 0:
            return signal.strsignal(-status) or f"signal {-status}"
        self._log.seek(0)
        last = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"exit status {status}. {last}".strip()

    def stop(self) -> None:
        """Politely at first, so that git removes its lock files."""
        if self._process.returncode is None:
            ProcessTree(self._process.pid).terminate(_GRACE_SECONDS)
            self._process.wait()

    def close(self) -> None:
        self.stop()
        for file in (self._requests, self._answers, self._log):
            with contextlib.suppress(OSError):
                file.close()


def serve() -> None:
    """The child's main function."""
    # Private copies, so that neither git nor a stray print gets into the conversation.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(requests))
        except EOFError:
            ProcessTree(os.getpid()).terminate(_GRACE_SECONDS)
        except Exception:
            traceback.print_exc()
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        pickle.dump(_answer(*inbox.get()), answers)
        answers.flush()
        # The analysis runs with the collector off, and leaves its trees in cycles.
        gc.collect()


def _answer(function: Callable[..., object], args: Any, kwargs: Any) -> object:
    try:
        return function(*args, **kwargs)
    except (Failure, Refusal, OSError) as error:
        return Failure(str(error))
    except Exception as error:
        return Failure(f"crashed: {summary_of(error)}")
