"""Treating every request to stop alike, and none while clearing up."""

import contextlib
import signal
import threading
from collections.abc import Iterator, Sequence
from typing import Any


def as_interrupts() -> contextlib.AbstractContextManager[None]:
    return _handling(("SIGTERM", "SIGHUP", "SIGBREAK"), signal.default_int_handler)


def ignored() -> contextlib.AbstractContextManager[None]:
    return _handling(("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"), signal.SIG_IGN)


@contextlib.contextmanager
def _handling(names: Sequence[str], handler: Any) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in names if is_main and hasattr(signal, name)]
    # Under nohup, a hang-up stays ignored.
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, before in previous.items():
            signal.signal(number, before)
