"""Caching for mutually recursive questions, with bounds so that no repository can hang them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from ..project import Project

_MAX_DEPTH = 160
_MAX_STEPS = 4_000
_SETTLED = sys.maxsize
_Method = TypeVar("_Method", bound=Callable[..., Any])
_Answer = TypeVar("_Answer")


class Memo:
    """Each answer is kept with the inputs that it rests on, as bits, to outlive an edit."""

    def __init__(self) -> None:
        self.done: dict[object, tuple[Any, int]] = {}
        # Answers that lean on a question still being asked, with that question's number.
        self.pending: dict[object, tuple[Any, int, int]] = {}
        self.provisional: list[object] = []
        self.retried: set[object] = set()
        self.count = self.depth = self.deadline = 0
        self.leans_on = _SETTLED
        self.bits: dict[Hashable, int] = {}
        self.rests_on = 0

    def depend_on(self, source: Hashable) -> None:
        self.rests_on |= self.bits.get(source) or self.bits.setdefault(source, 1 << len(self.bits))

    def untracked(self, ask: Callable[[], _Answer]) -> _Answer:
        """For a table of the whole project: the caller names the part of it that it rests on."""
        rests_on = self.rests_on
        try:
            return ask()
        finally:
            self.rests_on = rests_on

    def after_edit(self, is_changed: Callable[[Any], bool]) -> Memo:
        stale = sum(bit for source, bit in self.bits.items() if is_changed(source))
        memo = Memo()
        memo.bits = self.bits
        memo.done = {key: entry for key, entry in self.done.items() if not entry[1] & stale}
        return memo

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
            answer, rests_on, _ = self.pending.pop(key)
            if key in self.retried:
                self.done[key] = (answer, rests_on)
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

    It may reach other files only through other queries, `Project.mentioning`,
    `Project.spelling` and `Imports`, which record what it rests on.
    A table is structure that many questions lean on: it has an allowance of its own.
    """
    out_of_bounds = in_cycle if gave_up is None else gave_up

    def decorate(method: _Method) -> _Method:
        def ask(self: Part, *args: object) -> object:
            memo, key = self.memo, (method, args)
            if known := memo.done.get(key):
                memo.rests_on |= known[1]
                return known[0]
            if entry := memo.pending.get(key):
                memo.rests_on |= entry[1]
                memo.leans_on = min(memo.leans_on, entry[2])
                return entry[0]
            allowance = memo.deadline - memo.count
            if is_table or not memo.depth:
                memo.deadline = memo.count + _MAX_STEPS
            elif memo.depth > _MAX_DEPTH or allowance < 0:
                memo.leans_on = 0
                return out_of_bounds
            number = memo.count = memo.count + 1
            outer, outer_inputs, first = memo.leans_on, memo.rests_on, len(memo.provisional)
            memo.pending[key], memo.leans_on, memo.rests_on = (in_cycle, 0, number), _SETTLED, 0
            memo.depth += 1
            try:
                answer = method(self, *args)
            finally:
                memo.depth -= 1
                del memo.pending[key]
                if is_table:
                    memo.deadline = memo.count + allowance
            if memo.depth and memo.leans_on < number:
                memo.pending[key] = (answer, memo.rests_on, memo.leans_on)
                memo.provisional.append(key)
                memo.leans_on = min(outer, memo.leans_on)
            else:
                memo.done[key], memo.leans_on = (answer, memo.rests_on), outer
                if len(memo.provisional) > first:
                    memo.settle(first)
            memo.rests_on |= outer_inputs
            return answer

        ask.__doc__ = method.__doc__
        return cast("_Method", ask)

    return decorate
