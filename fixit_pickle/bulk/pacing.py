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


class Pacer(NamedTuple):
    clock: Clock
    # The times of recent writes. Read each time, since a pacer is made before the folder is locked.
    load: Callable[[], Sequence[float]]
    save: Callable[[Sequence[float]], None]

    @contextlib.contextmanager
    def write(self) -> Iterator[None]:
        now = self.clock.now()
        # A clock that was set back must not turn into a long wait.
        times = [min(moment, now) for moment in self.load()[-_REMEMBERED:]]
        free = [times[-count] + span for count, span in LIMITS if len(times) >= count]
        if (wait := max(free, default=0) - now) > 0:
            self.clock.sleep(wait)
        # Saved first, so that a write counts even if the run is killed during it.
        self.save([*times, self.clock.now()])
        try:
            yield
        finally:
            self.save([*times, self.clock.now()])
