"""Lets a long run say what it is doing, without knowing who listens."""

from collections.abc import Callable
from contextvars import ContextVar

# It is given an empty text before anything else is printed or asked.
listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def announce(activity: str) -> None:
    if listen := listener.get():
        listen(activity)
