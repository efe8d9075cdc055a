"""Standard streams that never stop a command: not a narrow encoding, nor a reader that has left."""

import errno
import io
import os
import re
import sys
from pathlib import Path
from typing import Any, TextIO

from ..errors import printable


class _Pipe(io.FileIO):
    """Drops what is written once the reader has gone, as after `| head`."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # What is still buffered would fail once more at exit, and change the exit code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            # Windows reports a closed pipe as EINVAL.
            if error.errno not in (errno.EPIPE, errno.EINVAL):
                raise
            return len(data)


def harden_streams() -> None:
    sys.stdout, sys.stderr = _hardened(sys.stdout), _hardened(sys.stderr)


def _hardened(stream: TextIO | None) -> TextIO:
    if stream is None:
        return io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8", "backslashreplace")
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(errors="backslashreplace")
    if stream.isatty() or stream not in (sys.__stdout__, sys.__stderr__):
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(pipe, stream.encoding, stream.errors, line_buffering=True)


def for_log(text: str) -> str:
    """For text that may quote the command line: without the secrets of any URL in that."""
    from ..bulk.address import without_secrets

    for url in re.findall(r"\w+://[^\0]*", "\0".join(sys.argv[1:])):
        text = text.replace(url, without_secrets(url)).replace(str(Path(url)), without_secrets(url))
    return printable(text)


def wants_colour() -> bool | None:
    """None leaves it to each stream: colour on a terminal, none in a pipe."""
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR", "") not in ("", "0"):
        return True
    return False if os.environ.get("TERM") == "dumb" else None
