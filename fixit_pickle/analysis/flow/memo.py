"""Caching for mutually recursive questions, with bounds so that no repository can hang them."""

from __future__ import annotations

import ast
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

from .gaps import CURRENT, Cause, Gap, inherit

if TYPE_CHECKING:
    from .layer import FlowLayer

_MAX_DEPTH = 160
_MAX_STEPS = 4_000
_MAX_RETRIES = 48
_SETTLED = sys.maxsize
_TANGLED = "too much code bears on one value to follow it all"
_Method = TypeVar("_Method", bound=Callable[..., Any])
_T = TypeVar("_T")


class Memo:
    """Each answer is kept with its gap, and with the inputs that it rests on, as bits."""

    def __init__(self) -> None:
        self.done: dict[object, tuple[Any, int, Gap | None]] = {}
        # Answers that lean on a question still being asked, with that question's number.
        self.pending: dict[object, tuple[Any, int, Gap | None, int]] = {}
        self.provisional: list[Any] = []
        self.retries: Counter[object] = Counter()
        self.count = self.depth = self.deadline = 0
        self.leans_on = _SETTLED
        self.bits: dict[Hashable, int] = {}
        self.rests_on = 0

    def depend_on(self, source: Hashable) -> None:
        self.rests_on |= self.bits.get(source) or self.bits.setdefault(source, 1 << len(self.bits))

    def reuse(self, answer: _T, rests_on: int, gap: Gap | None) -> _T:
        """A kept answer brings its inputs and its gap to whoever asks again."""
        self.rests_on |= rests_on
        if gap:
            inherit(gap)
        return answer

    def untracked(self, ask: Callable[[], _T]) -> _T:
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

    def each(self, items: Iterable[_T]) -> Iterator[_T]:
        """For a table's loop: every item gets a whole allowance, however many come before it."""
        for item in items:
            self.deadline = self.count + _MAX_STEPS
            yield item

    def within(self, steps: int, ask: Callable[[], _T]) -> _T:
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
            if self.count > self.deadline or not self.depth:
                self.forget(first)
                self.leans_on = leans_on
            self.deadline += held_back

    def forget(self, first: int) -> None:
        for key in self.provisional[first:]:
            del self.pending[key]
        del self.provisional[first:]

    def settle(self, first: int) -> None:
        """Forget provisional answers, but each only a few times, which keeps the work linear."""
        for key in self.provisional[first:]:
            answer, rests_on, gap, leans_on = self.pending.pop(key)
            self.retries[key] += 1
            if self.retries[key] > (_MAX_RETRIES if leans_on else 1):
                gap = gap if not leans_on else Gap(_subject(key[1]), _TANGLED, Cause.LIMIT)
                self.done[key] = (answer, rests_on, gap)
        del self.provisional[first:]


class Part:
    """One area of the analysis. Areas recurse into each other through their layer."""

    def __init__(self, project: FlowLayer) -> None:
        self.project = project
        self.memo = project.memo


def query(
    in_cycle: object, gave_up: object = None, is_table: bool = False
) -> Callable[[_Method], _Method]:
    """Cache a method of a Part. Its answers are shared, so nobody may change them.

    It may reach other files only through other queries, `mentioning`, `spelling` and `Imports`,
    which record what it rests on. Whoever asks inherits the answer's gap.
    A table is structure that many questions lean on: it has an allowance of its own.
    """
    out_of_bounds = in_cycle if gave_up is None else gave_up

    def decorate(method: _Method) -> _Method:
        def ask(self: Part, *args: object) -> object:
            memo, key = self.memo, (method, args)
            if known := memo.done.get(key):
                return memo.reuse(*known)
            if entry := memo.pending.get(key):
                memo.leans_on = min(memo.leans_on, entry[3])
                return memo.reuse(*entry[:3])
            allowance = memo.deadline - memo.count
            if is_table or not memo.depth:
                memo.deadline = memo.count + _MAX_STEPS
            elif memo.depth > _MAX_DEPTH or allowance < 0:
                memo.leans_on = 0
                inherit(Gap(None, _TANGLED, Cause.LIMIT))
                return out_of_bounds
            number = memo.count = memo.count + 1
            outer, outer_inputs, first = memo.leans_on, memo.rests_on, len(memo.provisional)
            memo.pending[key] = (in_cycle, 0, None, number)
            outer_gap, CURRENT.gap = CURRENT.gap, None
            memo.leans_on, memo.rests_on = _SETTLED, 0
            memo.depth += 1
            try:
                answer = method(self, *args)
            except Exception:
                memo.forget(first)
                raise
            finally:
                memo.depth -= 1
                del memo.pending[key]
                gap: Gap | None = CURRENT.gap
                CURRENT.gap = outer_gap
                if is_table:
                    memo.deadline = memo.count + allowance
            if gap:
                # Where the allowance ran out is chance; the question that had it is the place.
                if not gap.node or (gap.reason is _TANGLED and not memo.depth):
                    gap = gap._replace(node=_subject(args) or gap.node)
                inherit(gap)
            if memo.depth and memo.leans_on < number:
                memo.pending[key] = (answer, memo.rests_on, gap, memo.leans_on)
                memo.provisional.append(key)
                memo.leans_on = min(outer, memo.leans_on)
            else:
                memo.done[key], memo.leans_on = (answer, memo.rests_on, gap), outer
                if len(memo.provisional) > first:
                    memo.settle(first)
            memo.rests_on |= outer_inputs
            return answer

        ask.__doc__ = method.__doc__
        return cast("_Method", ask)

    return decorate


def shared_step(method: _Method) -> _Method:
    """Cache one small step that many searches take. It spends none of their allowance."""

    def ask(self: Part, *args: object) -> object:
        memo, key = self.memo, (method, args)
        if known := memo.done.get(key):
            return memo.reuse(*known)
        leans_on, rests_on, gap = memo.leans_on, memo.rests_on, CURRENT.gap
        memo.leans_on, memo.rests_on, CURRENT.gap = _SETTLED, 0, None
        try:
            answer = method(self, *args)
            if memo.leans_on == _SETTLED:
                memo.done[key] = (answer, memo.rests_on, CURRENT.gap)
            return answer
        finally:
            memo.leans_on = min(leans_on, memo.leans_on)
            memo.rests_on |= rests_on
            CURRENT.gap, gap = gap, CURRENT.gap
            inherit(gap)

    return cast("_Method", ask)


def _subject(args: tuple[object, ...]) -> ast.AST | None:
    """The code that a question is about."""
    nodes = (getattr(each, "node", each) for each in args)
    return next((node for node in nodes if isinstance(node, ast.AST)), None)
