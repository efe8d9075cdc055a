"""A bar on a terminal, and a line for each repository everywhere. All on stderr."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from ..errors import printable
from .credentials import scrubbed
from .entry import Entry
from .report.totals import one_line


class Display:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._console = Console(stderr=True, soft_wrap=True, emoji=False, highlight=False)
        self._lock = threading.Lock()

    def say(self, text: str) -> None:
        if not self._quiet:
            self._print(text)

    def _print(self, text: str) -> None:
        # A full disk or a closed terminal is no reason to leave repositories undone.
        with contextlib.suppress(OSError):
            self._console.print(printable(scrubbed(text)), markup=False)

    def warn(self, text: str) -> None:
        self._print(f"warning: {text}")

    @contextlib.contextmanager
    def stage(self, title: str, total: int) -> Iterator[Callable[[Entry], None]]:
        """Gives a function to call, from any thread, with each finished entry."""
        columns = (title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        bar = Progress(*columns, console=self._console, transient=True, redirect_stdout=False)
        task = bar.add_task(title, total=total)

        def advance(entry: Entry) -> None:
            with self._lock:
                bar.advance(task)
                show = self._print if entry.status == "failed" else self.say
                show(f"[{bar.tasks[0].completed:.0f}/{total}] {one_line(entry)}")

        # Not rich's is_terminal, which FORCE_COLOR makes true of a CI log.
        with bar if self._console.file.isatty() and not self._quiet else contextlib.nullcontext():
            yield advance
