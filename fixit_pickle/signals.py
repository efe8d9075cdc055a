"""Treating every request to stop alike, and none while clearing up."""

import contextlib
import signal
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from .errors import HalfWay, warn

_TO_END = ("SIGTERM", "SIGHUP", "SIGBREAK")
_ALL = ("SIGINT", *_TO_END)


def as_interrupts() -> contextlib.AbstractContextManager[None]:
    return _handling(_TO_END, signal.default_int_handler)


def ignored() -> contextlib.AbstractContextManager[None]:
    return _handling(_ALL, signal.SIG_IGN)


class Held:
    """The signals that have had to wait."""

    def __init__(self) -> None:
        # What the user is told if one arrives.
        self.outcome = "no rewrite was made or taken back"
        self.received: list[int] = []
        self._are_allowed = False

    def receive(self, number: int, _frame: object) -> None:
        self.received.append(number)
        if self._are_allowed:
            self._are_allowed = False
            raise KeyboardInterrupt

    def stop_if_received(self) -> None:
        if self.received:
            raise KeyboardInterrupt

    @contextlib.contextmanager
    def allowed(self) -> Iterator[None]:
        """For work that may take long and changes nothing."""
        try:
            self._are_allowed = True
            self.stop_if_received()
            yield
        finally:
            self._are_allowed = False


@contextlib.contextmanager
def held() -> Iterator[Held]:
    """Afterwards, the first one does what it would have done at once."""
    waiting = Held()
    try:
        with _handling(_ALL, waiting.receive):
            yield waiting
    except HalfWay:
        # The error ends the run as well, and must be seen.
        waiting.received.clear()
        raise
    finally:
        if waiting.received:
            warn(f"stopped by {signal.Signals(waiting.received[0]).name}; {waiting.outcome}")
            signal.raise_signal(waiting.received[0])


@contextlib.contextmanager
def _handling(names: Sequence[str], handler: Any) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in names if is_main and hasattr(signal, name)]
    # Under nohup, a hang-up stays ignored. None is a handler that Python could not put back.
    heeded = [each for each in numbers if signal.getsignal(each) not in (signal.SIG_IGN, None)]
    previous = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, before in previous.items():
            signal.signal(number, before)
