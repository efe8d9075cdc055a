"""Gather the stretches of work under as few guards as their order allows."""

import ast
from functools import partial
from typing import NamedTuple

from fixit_pickle.analysis.processes.prerequisites import Script
from fixit_pickle.analysis.processes.reordering import may_go_first
from fixit_pickle.analysis.syntax.layout import neighbour
from fixit_pickle.analysis.syntax.nodes import is_main_guard, parent
from fixit_pickle.engine.decision import if_certain

Run = list[ast.stmt]


class Guard(NamedTuple):
    """What one guard holds."""

    # These move down, past definitions that they have nothing to do with.
    sunk: list[Run]
    # This stays where it is: a stretch of work, or a guard that is already there.
    home: Run


def group_work(script: Script, statements: list[ast.stmt]) -> list[Guard]:
    body = script.module.source.tree.body
    nested = [s for s in statements if not isinstance(parent(s), ast.Module)]
    groups = [Guard([], run) for run in _runs(nested)]
    runs = _runs([s for s in body if s in statements])
    stops = sorted([*runs, *([s] for s in body if is_plain_guard(s))], key=lambda r: r[0].lineno)
    sunk: list[Run] = []
    for run, following in zip(stops, [*stops[1:], None], strict=False):
        if following and run in runs and not is_plain_guard(neighbour(run[0], -1)):
            passed = body[body.index(run[-1]) + 1 : body.index(following[0])]
            moving = [statement for each in (*sunk, run) for statement in each]
            are_free = (may_go_first(script, p, s) for p in passed for s in moving)
            is_free: bool | None = if_certain(partial(all, are_free))
            if passed and is_free:
                sunk.append(run)
                continue
        if sunk or run in runs:
            groups.append(Guard(sunk, run))
        sunk = []
    return groups


def _runs(statements: list[ast.stmt]) -> list[Run]:
    runs: list[Run] = []
    for statement in statements:
        if runs and neighbour(statement, -1) is runs[-1][-1]:
            runs[-1].append(statement)
        else:
            runs.append([statement])
    return runs


def is_plain_guard(statement: ast.stmt | None) -> bool:
    """One that more work can join."""
    return (
        isinstance(statement, ast.If)
        and is_main_guard(statement)
        and isinstance(statement.test, ast.Compare)
        and not statement.orelse
        and statement.lineno == statement.test.end_lineno != statement.body[0].lineno
    )
