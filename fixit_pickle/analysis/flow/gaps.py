"""Where and why an answer is incomplete. "Not found" is not "not there".

A search that stops short calls `lose`. Whatever is being worked out at that moment inherits the
gap, and so does all that later builds on it, until `watched` makes it part of an `Answer`.
"""

import ast
import threading
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, NamedTuple, TypeVar

from ..syntax.scopes import where

_T = TypeVar("_T")


class Cause(IntEnum):
    """Of two gaps, an answer keeps the one with the higher cause."""

    # A library or another program takes over.
    OUTSIDE = 1
    # Code of the repository that could not be read.
    UNREAD = 2
    # A bound on the work that one question may take.
    LIMIT = 3


class Gap(NamedTuple):
    # None until the question that lost the trail has named its subject.
    node: ast.AST | None
    reason: str
    cause: Cause

    def __str__(self) -> str:
        return f"{self.reason} ({where(self.node)})" if self.node else self.reason


class _Current(threading.local):
    gap: Gap | None = None


CURRENT = _Current()


def inherit(gap: Gap | None) -> None:
    if gap and (not (known := CURRENT.gap) or gap.cause > known.cause):
        CURRENT.gap = gap


def lose(node: ast.AST | None, reason: str, cause: Cause = Cause.LIMIT) -> None:
    inherit(Gap(node, reason, cause))


@dataclass(slots=True)
class Answer(Generic[_T]):
    """What was found. A caller says how much it relies on, and inherits a gap in that."""

    # Enough to show that something is there, and never that it is not.
    so_far: _T
    gap: Gap | None

    def everywhere(self) -> _T:
        return self._relying_on(Cause.OUTSIDE)

    def in_repository(self) -> _T:
        return self._relying_on(Cause.UNREAD)

    def in_read_code(self) -> _T:
        return self._relying_on(Cause.LIMIT)

    def _relying_on(self, least: Cause) -> _T:
        if self.gap and self.gap.cause >= least:
            inherit(self.gap)
        return self.so_far


def watched(ask: Callable[[], _T]) -> Answer[_T]:
    outer, CURRENT.gap = CURRENT.gap, None
    try:
        return Answer(ask(), CURRENT.gap)
    finally:
        CURRENT.gap = outer
