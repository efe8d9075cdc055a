"""The error that users are meant to see, and the wording of messages."""

import re
from collections.abc import Iterable

# CI servers obey `::name::` at the start of a line, and `##[name]` or `##vso[name]` anywhere in it.
_CI_COMMAND = re.compile(r"^ *:(?=:)|#(?=#\w*\[)")


class Refusal(Exception):
    """The tool will not go on, and has changed nothing. The message names the way out."""


def printable(text: str) -> str:
    """Text from outside as part of one line, which can steer neither a terminal nor CI."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return _CI_COMMAND.sub(lambda found: f"{found[0][:-1]}\\x{ord(found[0][-1]):02x}", text)


def suggestion(name: str, known: Iterable[str]) -> str:
    """What to say after "unknown ...;"."""
    import difflib

    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"


def summary_of(error: BaseException) -> str:
    """An exception that nobody expected, on one line, with the place that raised it."""
    import traceback

    text = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    frames = list(traceback.walk_tb(error.__traceback__))
    if not frames:
        return text
    frame, line = frames[-1]
    return f"{text} ({frame.f_globals.get('__name__')}, line {line})"
