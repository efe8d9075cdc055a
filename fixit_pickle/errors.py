"""The one error that users are meant to see."""

from collections.abc import Iterable


class Refusal(Exception):
    """The tool will not go on, and has changed nothing. The message names the way out."""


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
