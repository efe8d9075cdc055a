"""The error that users are meant to see, and the wording of messages."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator

# CI servers obey `::name::` at the start of a line, and `##[name]` or `##vso[name]` anywhere in it.
_CI_COMMAND = re.compile(r"^ *:(?=:)|#(?=#\w*\[)")
_RESUMABLE = "nothing is lost: `fixit-pickle apply` finishes, and `fixit-pickle undo` goes back"


class Refusal(Exception):
    """The tool will not go on, and has changed nothing. The message names the way out."""


class HalfWay(Exception):
    """The run did not finish, and files or branches are no longer as it found them."""

    def __init__(self, cause: str, state: str = "") -> None:
        super().__init__(cause, state or _RESUMABLE)

    def __str__(self) -> str:
        return f"stopped half way ({self.args[0]}); {self.args[1]}"


@contextlib.contextmanager
def as_half_way(has_changed: bool = True, state: str = "") -> Iterator[None]:
    """Once something has changed, no error is a plain refusal any more."""
    try:
        yield
    except Exception as error:
        if has_changed and not isinstance(error, HalfWay):
            raise HalfWay(str(error), state) from error
        raise


def warn(text: str) -> None:
    """On stderr, unless a program that uses the API has set up logging. Never raises."""
    import logging

    logging.getLogger("fixit_pickle").warning("warning: %s", printable(text))


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def quoted(word: str) -> str:
    """For a command that the user may paste."""
    if os.name == "nt":
        return word if re.fullmatch(r"[\w.:/\\-]+", word) else f'"{word}"'
    return shlex.quote(word)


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
