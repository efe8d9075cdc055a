"""One line on stderr that says what a long run is doing."""

import sys
import time

_PATIENCE_S = 1.0


class StatusLine:
    """Shows nothing during a short run. It needs no escape codes, which old consoles lack."""

    def __init__(self) -> None:
        self._from = time.monotonic() + _PATIENCE_S
        self._shown = ""

    def __call__(self, activity: str) -> None:
        if time.monotonic() >= self._from and activity != self._shown:
            sys.stderr.write(f"\r{activity.ljust(len(self._shown))}\r")
            sys.stderr.flush()
            self._shown = activity
