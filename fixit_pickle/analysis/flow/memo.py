"""Caching for mutually recursive questions, with bounds so that no repository can hang them."""

from __future__ import annotations

import ast
import contextlib
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ..syntax.scopes import module_of
from .gaps import CURRENT, Cause, Gap, inherit

if TYPE_CHECKING:
    from .layer import FlowLayer

_MAX_DEPTH = 160
_MAX_STEPS = 4_000
_MAX_RETRIES = 48
_MANY = 32
# For one question, once a task's fuel is used up.
_THRIFTY_STEPS = 110
# The state of an entry. Any lower one is the number of the open question that it leans on.
_SETTLED = sys.maxsize
# Cut short for want of fuel. A task that has fuel works it out anew.
_CUT_SHORT = _SETTLED - 1
_TANGLED = "too much code bears on one value to follow it all"
_OUT_OF_BOUNDS = Gap(None, _TANGLED, Cause.LIMIT)
SPARED = Gap(None, "the repository is too large or too tangled to follow it all", Cause.LIMIT)

_Method = TypeVar("_Method", bound=Callable[..., Any])
_T = TypeVar("_T")
# An answer, the inputs that it rests on as bits, its gap and its state.
_Entry = list[Any]
# One method's entries, by its arguments.
_Entries = dict[tuple[object, ...], _Entry]


class Memo:
    """Each answer is kept with its gap, and with the inputs that it rests on."""

    def __init__(self, fuel: int, outlives_edits: bool = True) -> None:
        self.outlives_edits = outlives_edits
        # The steps that each task may take, and those that it has left. After that it still
        # answers, but only from what is near.
        self.fuel, self.fuel_left, self.fuel_end = fuel, dict[str, int](), fuel
        self.has_run_out, self.thrifty_steps = False, _THRIFTY_STEPS
        self.entries: dict[object, _Entries] = defaultdict(dict)
        # The answers that lean on a question still being asked.
        self.provisional: list[tuple[_Entries, tuple[object, ...], _Entry]] = []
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
    def is_spent(self) -> bool:
        """Whether the task has taken as much again, so that even what is near may be left out."""
        return self.count > self.fuel_end + self.fuel

    @property
    def allowance(self) -> int:
        return self.thrifty_steps if self.count > self.fuel_end else _MAX_STEPS

    def charge(self, values: int) -> None:
        """Handling many values at once costs as much as several steps."""
        self.fuel_end -= values // 4

    def spares(self, node: ast.AST | None = None) -> bool:
        """Whether to leave out a search of the whole repository. That leaves a gap."""
        if is_thrifty := self.count > self.fuel_end:
            inherit(Gap(node, SPARED.reason, Cause.LIMIT))
        return is_thrifty

    @contextlib.contextmanager
    def task(self, name: str) -> Iterator[None]:
        outer = self.fuel_end - self.count
        self.fuel_end = self.count + self.fuel_left.get(name, self.fuel)
        try:
            yield
        finally:
            self.fuel_left[name], self.fuel_end = self.fuel_end - self.count, self.count + outer
            self.has_run_out |= self.fuel_left[name] < 0

    def refuel(self, task: str) -> None:
        self.fuel_left[task] = self.fuel

    def keep(self, entry: _Entry) -> None:
        _, rests_on, gap, _ = entry
        if rests_on:
            # Most answers rest on the same inputs as another, and each set takes a kilobyte.
            entry[1] = self.shared.setdefault(rests_on, rests_on)
        is_cut_short = gap and self.count > self.fuel_end and gap.cause is Cause.LIMIT
        entry[3] = _CUT_SHORT if is_cut_short else _SETTLED

    def depend_on(self, source: Hashable) -> None:
        if self.outlives_edits:
            bits = self.bits
            self.rests_on |= bits.get(source) or bits.setdefault(source, 1 << len(bits))

    def rest_only_on(self, shown: Callable[[], Iterable[Hashable]]) -> None:
        """An answer that is cut short vouches for nothing: only what it shows can be outdated."""
        gap = CURRENT.gap
        if self.outlives_edits and gap and gap.cause is Cause.LIMIT and self.is_thrifty:
            self.rests_on = 0
            for source in {*shown(), *([module_of(gap.node)] if gap.node else ())}:
                self.depend_on(source)

    def untracked(self, ask: Callable[[], _T]) -> _T:
        """For a table of the whole project: the caller names the part of it that it rests on."""
        rests_on = self.rests_on
        try:
            return ask()
        finally:
            self.rests_on = rests_on

    def after_edit(self, is_changed: Callable[[Any], bool]) -> Memo:
        """The answers that still hold move to the new memo, and this one starts again."""
        memo = Memo(self.fuel)
        entries, self.entries = self.entries, defaultdict(dict)
        if self.outlives_edits:
            stale = sum(bit for source, bit in self.bits.items() if is_changed(source))
            outdated = {id(each) for each in self.shared if each & stale}
            for table in entries.values():
                for key in [key for key, entry in table.items() if id(entry[1]) in outdated]:
                    del table[key]
            memo.entries, memo.bits, memo.fuel_left = entries, self.bits, dict(self.fuel_left)
            memo.has_run_out = self.has_run_out
            memo.shared = {each: each for each in self.shared if id(each) not in outdated}
        self.shared = {}
        return memo

    def each(self, items: Iterable[_T]) -> Iterator[_T]:
        """For a table's loop: every item gets a whole allowance, however many come before it."""
        for item in items:
            self.deadline = self.count + self.allowance
            yield item

    def without_fuel(self, steps: int, ask: Callable[[], _T]) -> _T:
        """Ask with another allowance for each question, should the fuel be used up."""
        usual, self.thrifty_steps = self.thrifty_steps, steps
        try:
            return ask()
        finally:
            self.thrifty_steps = usual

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
        for table, key, _ in self.provisional[first:]:
            del table[key]
        del self.provisional[first:]

    def settle(self, first: int) -> None:
        """Forget provisional answers, but each only a few times, which keeps the work linear."""
        is_thrifty = self.is_thrifty
        for table, key, entry in self.provisional[first:]:
            leans_on = entry[3]
            if not is_thrifty:
                self.retries[id(table), key] += 1
                if self.retries[id(table), key] <= (_MAX_RETRIES if leans_on else 1):
                    del table[key]
                    continue
            if leans_on:
                entry[2] = Gap(_subject(key), _TANGLED, Cause.LIMIT)
            self.keep(entry)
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
            # The hottest code of the analysis, so the common paths call nothing.
            memo = self.memo
            entry = memo.entries[method].get(args)
            if entry and (entry[3] is not _CUT_SHORT or memo.count > memo.fuel_end):
                answer, rests_on, gap, state = entry
                if state is not _SETTLED and state < memo.leans_on and state is not _CUT_SHORT:
                    memo.leans_on = state
                if rests_on:
                    memo.rests_on |= rests_on
                if gap:
                    inherit(gap)
                return answer
            allowance, depth = memo.deadline - memo.count, memo.depth
            if is_table or not depth:
                is_thrifty = memo.count > memo.fuel_end
                memo.deadline = memo.count + (memo.thrifty_steps if is_thrifty else _MAX_STEPS)
            elif depth > _MAX_DEPTH or allowance < 0:
                memo.leans_on = 0
                inherit(_OUT_OF_BOUNDS)
                return out_of_bounds
            number = memo.count = memo.count + 1
            outer, outer_inputs, first = memo.leans_on, memo.rests_on, len(memo.provisional)
            table = memo.entries[method]
            entry = table[args] = [in_cycle, 0, None, number]
            outer_gap, CURRENT.gap = CURRENT.gap, None
            memo.leans_on, memo.rests_on, memo.depth = _SETTLED, 0, depth + 1
            try:
                answer = entry[0] = method(self, *args)
            except Exception:
                memo.forget(first)
                del table[args]
                raise
            finally:
                gap, CURRENT.gap, memo.depth = CURRENT.gap, outer_gap, depth
                if is_table:
                    memo.deadline = memo.count + allowance
            if gap:
                # Where the allowance ran out is chance; the question that had it is the place.
                if not gap.node or (not depth and gap.reason is _TANGLED):
                    gap = Gap(_subject(args) or gap.node, gap.reason, gap.cause)
                inherit(gap)
            if type(answer) is dict and len(answer) > _MANY:
                memo.charge(len(answer) * 4)
            entry[1], entry[2] = memo.rests_on, gap
            if depth and memo.leans_on < number:
                entry[3] = memo.leans_on
                memo.provisional.append((table, args, entry))
                memo.leans_on = min(outer, memo.leans_on)
            else:
                if gap or entry[1]:
                    memo.keep(entry)
                else:
                    entry[3] = _SETTLED
                memo.leans_on = outer
                if len(memo.provisional) > first:
                    memo.settle(first)
            if outer_inputs:
                memo.rests_on |= outer_inputs
            return answer

        ask.__doc__ = method.__doc__
        return cast("_Method", ask)

    return decorate


def shared_step(method: _Method) -> _Method:
    """Cache one small step that many searches take. It spends none of their allowance."""

    def ask(self: Part, *args: object) -> object:
        memo = self.memo
        entry = memo.entries[method].get(args)
        if entry and (entry[3] is _SETTLED or memo.count > memo.fuel_end):
            if entry[1]:
                memo.rests_on |= entry[1]
            if entry[2]:
                inherit(entry[2])
            return entry[0]
        leans_on, rests_on, gap = memo.leans_on, memo.rests_on, CURRENT.gap
        memo.leans_on, memo.rests_on, CURRENT.gap = _SETTLED, 0, None
        try:
            answer = method(self, *args)
            if memo.leans_on == _SETTLED:
                entry = memo.entries[method][args] = [answer, memo.rests_on, CURRENT.gap, _SETTLED]
                memo.keep(entry)
            return answer
        finally:
            memo.leans_on = min(leans_on, memo.leans_on)
            memo.rests_on |= rests_on
            CURRENT.gap, gap = gap, CURRENT.gap
            inherit(gap)

    return cast("_Method", ask)


def with_deep_stack(run: Callable[[], _T]) -> _T:
    """CPython maps and unmaps memory whenever its stack crosses 16 KB, but not in a large frame."""
    return run()


# It takes a block of 1 MB, and leaves half of that to the frames that it calls.
with_deep_stack.__code__ = with_deep_stack.__code__.replace(co_stacksize=1 << 16)


def _subject(args: tuple[object, ...]) -> ast.AST | None:
    """The code that a question is about."""
    for each in args:
        if isinstance(node := getattr(each, "node", each), ast.AST):
            return node
    return None
