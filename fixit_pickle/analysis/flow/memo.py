"""Caching for mutually recursive questions, with bounds so that no repository can hang them."""

from __future__ import annotations

import ast
import contextlib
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
_MANY = 32
# For one question, once a task's fuel is used up.
_THRIFTY_STEPS = 150
_SETTLED = sys.maxsize
_TANGLED = "too much code bears on one value to follow it all"
SPARED = Gap(None, "the repository is too large or too tangled to follow it all", Cause.LIMIT)

_Method = TypeVar("_Method", bound=Callable[..., Any])
_T = TypeVar("_T")


class Memo:
    """Each answer is kept with its gap, and with the inputs that it rests on, as bits."""

    def __init__(self, fuel: int, outlives_edits: bool = True) -> None:
        self.outlives_edits = outlives_edits
        # The steps that each task may take in a whole run, and those that it has left. After that
        # it still answers, but only from what is near.
        self.fuel, self.fuel_left, self.fuel_end = fuel, dict[str, int](), fuel
        # What was cut short for that reason. A task that has fuel works it out anew.
        self.spared: dict[object, tuple[Any, int, Gap | None]] = {}
        self.done: dict[object, tuple[Any, int, Gap | None]] = {}
        # Answers that lean on a question still being asked, with that question's number.
        self.pending: dict[object, tuple[Any, int, Gap | None, int]] = {}
        self.provisional: list[Any] = []
        self.retries: Counter[object] = Counter()
        self.count = self.depth = self.deadline = 0
        self.leans_on = _SETTLED
        self.bits: dict[Hashable, int] = {}
        self.rests_on = 0
        self.shared: dict[int, int] = {}

    @property
    def is_thrifty(self) -> bool:
        return self.count > self.fuel_end

    @property
    def has_run_out(self) -> bool:
        return min(self.fuel_left.values(), default=0) < 0

    @property
    def is_spent(self) -> bool:
        """Whether the task has taken as much again, so that even what is near may be left out."""
        return self.count > self.fuel_end + self.fuel

    @property
    def allowance(self) -> int:
        return _THRIFTY_STEPS if self.count > self.fuel_end else _MAX_STEPS

    def charge(self, values: int) -> None:
        """Handling many values at once costs as much as several steps."""
        self.fuel_end -= values // 4

    def spares(self, node: ast.AST | None = None) -> bool:
        """Whether to leave out a search of the whole repository. That leaves a gap."""
        if self.is_thrifty:
            inherit(SPARED._replace(node=node))
        return self.is_thrifty

    @contextlib.contextmanager
    def task(self, name: str) -> Iterator[None]:
        outer = self.fuel_end - self.count
        self.fuel_end = self.count + self.fuel_left.get(name, self.fuel)
        try:
            yield
        finally:
            self.fuel_left[name], self.fuel_end = self.fuel_end - self.count, self.count + outer

    def keep(self, key: object, answer: object, rests_on: int, gap: Gap | None) -> None:
        is_spared = gap and gap.cause is Cause.LIMIT and self.count > self.fuel_end
        # Most answers rest on the same inputs as another, and each set takes a kilobyte.
        rests_on = self.shared.setdefault(rests_on, rests_on)
        (self.spared if is_spared else self.done)[key] = (answer, rests_on, gap)

    def depend_on(self, source: Hashable) -> None:
        if self.outlives_edits:
            bits = self.bits
            self.rests_on |= bits.get(source) or bits.setdefault(source, 1 << len(bits))

    def reuse(self, answer: _T, rests_on: int, gap: Gap | None) -> _T:
        """A kept answer brings its inputs and its gap to whoever asks again."""
        if rests_on:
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
        if not self.outlives_edits:
            return Memo(self.fuel, False)
        stale = sum(bit for source, bit in self.bits.items() if is_changed(source))
        memo = Memo(self.fuel)
        memo.bits, memo.fuel_left = self.bits, dict(self.fuel_left)
        memo.spared = {key: entry for key, entry in self.spared.items() if not entry[1] & stale}
        memo.done = {key: entry for key, entry in self.done.items() if not entry[1] & stale}
        return memo

    def each(self, items: Iterable[_T]) -> Iterator[_T]:
        """For a table's loop: every item gets a whole allowance, however many come before it."""
        for item in items:
            self.deadline = self.count + self.allowance
            yield item

    def within(self, steps: int, ask: Callable[[], _T]) -> _T:
        """Ask with a smaller allowance. What that cuts short is not remembered."""
        if self.is_thrifty:
            return ask()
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
            if self.retries[key] > (_MAX_RETRIES if leans_on else 1) or self.is_thrifty:
                gap = gap if not leans_on else Gap(_subject(key[1]), _TANGLED, Cause.LIMIT)
                self.keep(key, answer, rests_on, gap)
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
            known = memo.done.get(key)
            if known or (memo.count > memo.fuel_end and (known := memo.spared.get(key))):
                return memo.reuse(*known)
            if entry := memo.pending.get(key):
                memo.leans_on = min(memo.leans_on, entry[3])
                return memo.reuse(*entry[:3])
            allowance = memo.deadline - memo.count
            if is_table or not memo.depth:
                memo.deadline = memo.count + memo.allowance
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
            if type(answer) is dict and len(answer) > _MANY:
                memo.charge(len(answer) * 4)
            if memo.depth and memo.leans_on < number:
                memo.pending[key] = (answer, memo.rests_on, gap, memo.leans_on)
                memo.provisional.append(key)
                memo.leans_on = min(outer, memo.leans_on)
            else:
                memo.keep(key, answer, memo.rests_on, gap)
                memo.leans_on = outer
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
        known = memo.done.get(key)
        if known or (memo.count > memo.fuel_end and (known := memo.spared.get(key))):
            return memo.reuse(*known)
        leans_on, rests_on, gap = memo.leans_on, memo.rests_on, CURRENT.gap
        memo.leans_on, memo.rests_on, CURRENT.gap = _SETTLED, 0, None
        try:
            answer = method(self, *args)
            if memo.leans_on == _SETTLED:
                memo.keep(key, answer, memo.rests_on, CURRENT.gap)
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
