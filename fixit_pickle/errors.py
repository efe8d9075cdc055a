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
