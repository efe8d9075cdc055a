"""Caching for mutually recursive questions, with bounds so that no repository can hang them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from .project import Project

_MAX_DEPTH = 160
_MAX_STEPS = 40_000
_SETTLED = sys.maxsize
_Method = TypeVar("_Method", bound=Callable[..., Any])
_Answer = TypeVar("_Answer")


class Memo:
    def __init__(self) -> None:
        self.done: dict[object, Any] = {}
        # Answers that lean on a question still being asked, with that question's number.
        self.pending: dict[object, tuple[int, Any]] = {}
        self.provisional: list[object] = []
        self.retried: set[object] = set()
        self.count = self.depth = self.deadline = 0
        self.leans_on = _SETTLED

    def within(self, steps: int, ask: Callable[[], _Answer]) -> _Answer:
        """Ask with a smaller allowance. What that cuts short is not remembered."""
        leans_on, first = self.leans_on, len(self.provisional)
        held_back = self.deadline - self.count - steps if self.depth else 0
        if held_back < 0:
            return ask()
        self.deadline, self.depth = self.count + steps, self.depth + 1
        try:
            return ask()
        finally:
            self.depth -= 1
            if self.is_exhausted or not self.depth:
                for key in self.provisional[first:]:
                    del self.pending[key]
                del self.provisional[first:]
                self.leans_on = leans_on
            self.deadline += held_back

    @property
    def is_exhausted(self) -> bool:
        return self.count > self.deadline

    def settle(self, first: int) -> None:
        """Forget provisional answers, but each only once, which keeps the total work linear."""
        for key in self.provisional[first:]:
            _, answer = self.pending.pop(key)
            if key in self.retried:
                self.done[key] = answer
            self.retried.add(key)
        del self.provisional[first:]


class Part:
    """One area of the analysis. Areas recurse into each other through the project."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.memo = project.memo


def query(
    in_cycle: object, gave_up: object = None, is_table: bool = False
) -> Callable[[_Method], _Method]:
    """Cache a method of a Part. Its answers are shared, so nobody may change them.

    A table is structure that many questions lean on: it has an allowance of its own.
    """
    out_of_bounds = in_cycle if gave_up is None else gave_up

    def decorate(method: _Method) -> _Method:
        def ask(self: Part, *args: object) -> object:
            memo, key = self.memo, (method, args)
            answer = memo.done.get(key, memo)
            if answer is not memo:
                return answer
            if entry := memo.pending.get(key):
                memo.leans_on = min(memo.leans_on, entry[0])
                return entry[1]
            allowance = memo.deadline - memo.count
            if is_table or not memo.depth:
                memo.deadline = memo.count + _MAX_STEPS
            elif memo.depth > _MAX_DEPTH or memo.count > memo.deadline:
                memo.leans_on = 0
                return out_of_bounds
            number = memo.count = memo.count + 1
            outer, first = memo.leans_on, len(memo.provisional)
            memo.pending[key], memo.leans_on = (number, in_cycle), _SETTLED
            memo.depth += 1
            try:
                answer = method(self, *args)
            finally:
                memo.depth -= 1
                del memo.pending[key]
                if is_table:
                    memo.deadline = memo.count + allowance
            if memo.depth and memo.leans_on < number:
                memo.pending[key] = (memo.leans_on, answer)
                memo.provisional.append(key)
                memo.leans_on = min(outer, memo.leans_on)
            else:
                memo.done[key], memo.leans_on = answer, outer
                if len(memo.provisional) > first:
                    memo.settle(first)
            return answer

        ask.__doc__ = method.__doc__
        return cast("_Method", ask)

    return decorate
