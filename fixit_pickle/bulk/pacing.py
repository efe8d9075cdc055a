"""Keeping API writes within GitHub's limits, from one run to the next as well."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

# At most this many writes in this many seconds.
LIMITS = ((1, 1.0), (80, 60.0), (500, 3600.0))
_REMEMBERED = max(count for count, _ in LIMITS)


class Clock(NamedTuple):
    now: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep


class Pacer:
    def __init__(
        self, clock: Clock, earlier: Sequence[float], save: Callable[[Sequence[float]], None]
    ) -> None:
        self._clock = clock
        # A clock that was set back must not turn into a long wait.
        self._times = [min(moment, clock.now()) for moment in earlier]
        self._save = save

    @contextlib.contextmanager
    def write(self) -> Iterator[None]:
        free = [self._times[-count] + span for count, span in LIMITS if len(self._times) >= count]
        if (wait := max(free, default=0) - self._clock.now()) > 0:
            self._clock.sleep(wait)
        # Saved first, so that a write counts even if the run is killed during it.
        self._times = [*self._times, self._clock.now()][-_REMEMBERED:]
        self._save(self._times)
        try:
            yield
        finally:
            self._times[-1] = self._clock.now()
            self._save(self._times)
