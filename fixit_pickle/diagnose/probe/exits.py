"""How a Python ends. A shell pipe or a launcher may hide that from `verify`."""

import atexit
import builtins
import os
import sys
import threading
from typing import Any, Callable

from . import failures, loaders, places
from .channel import emit
from .patching import around, around_builtin, before

Call = Callable[..., Any]


class _Exit(SystemExit):
    """Python has no hook for an uncaught SystemExit, but it then reads `code` with no caller."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._frames = places.stack()

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if name == "code" and value and sys._getframe().f_back is None:
            status = value if isinstance(value, int) else 1
            # Hydra, for one, prints an exception and exits.
            cause = failures.described(self.__context__) if self.__context__ else {}
            emit("exited", status=status, **(cause or {"frames": self._frames}))
            loaders.try_waiting()
        return value


def watch() -> None:
    _Exit.__name__ = _Exit.__qualname__ = "SystemExit"
    _Exit.__module__ = "builtins"
    vars(builtins)["SystemExit"] = _Exit
    atexit.register(emit, "ended")
    before(os, "_exit", lambda status: emit("exited" if status else "ended", status=status))

    @around_builtin(sys, "exit")
    def leave(_: Call, *status: Any) -> None:
        raise _Exit(*status)

    @around(sys, "excepthook")
    def excepthook(original: Call, kind: Any, error: BaseException, tb: Any) -> None:
        original(kind, error, tb)
        # A launcher may end a helper by an interrupt.
        if isinstance(error, Exception):
            emit("uncaught", **failures.described(error))
            loaders.try_waiting()

    @around(threading, "excepthook")
    def in_thread(original: Call, failure: Any) -> None:
        # A library's own threads are its own business.
        if isinstance(failure.exc_value, Exception):
            fields = failures.described(failure.exc_value)
            if fields["frames"]:
                emit("uncaught", **fields)
        original(failure)
