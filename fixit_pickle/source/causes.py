"""Why a file cannot be analysed."""

import sys


class Unreadable(Exception):
    """A file cannot be analysed; the message says why."""


def rejected(message: str, where: str = "it") -> Unreadable:
    """Python's own verdict, with its version: a newer one may accept the code."""
    major, minor = sys.version_info[:2]
    return Unreadable(f"Python {major}.{minor} cannot parse {where}: {message}")
