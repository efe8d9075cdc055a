"""A generator, or an iterator over one, on an object that gets pickled."""

import ast
from functools import partial

from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.values import Made
from fixit_pickle.analysis.library.values import UNPICKLABLE_ITEMS
from fixit_pickle.analysis.processes.pickling import Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    COMPREHENSIONS,
    LOOPS,
    ancestors,
    call_taking,
    contains,
    last_name,
    method_call_on,
    parent,
)
from fixit_pickle.analysis.syntax.scopes import scope_of, where
from fixit_pickle.engine.decision import decide
from fixit_pickle.engine.rule import Fix, Unsafe

from .eager import obstacle
from .edit import materialise
from .restarting import fix_by_restart

_TYPE_TESTS = frozenset({"GeneratorType", "Generator", "isgenerator"})
_ALTERNATIVE = "Keep what it is made from, and build it where it is used, such as in `__iter__`."


def fix_iterator(project: Project, node: ast.expr, pickled: Pickled) -> Fix:
    reach = project.uses.of_itself(node)
    uses = reach.in_repository()
    for use in uses:
        owner = parent(use)
        if isinstance(owner, ast.Attribute) and owner.attr not in ("__iter__", "__next__"):
            raise Unsafe(f"Its `.{owner.attr}` is used ({where(use)}). {_ALTERNATIVE}")
        if call_taking(use) and not _TYPE_TESTS.isdisjoint(map(last_name, ast.walk(owner))):
            raise Unsafe(f"{where(use)} tests whether it is a generator. {_ALTERNATIVE}")
    if isinstance(pickled.value, Made) and pickled.value.name in UNPICKLABLE_ITEMS:
        raise Unsafe(f"Its items can't be pickled either. {_ALTERNATIVE}")
    answer = watched(partial(obstacle, project, node))
    if reason := answer.so_far or (answer.gap and str(answer.gap)):
        try:
            return fix_by_restart(project, node, uses)
        except Unsafe as second:
            raise Unsafe(
                f"It can't become a list: {reason}. A worker can't make it again: {second}. "
                f"{_ALTERNATIVE}"
            ) from second
    if _may_fail_unread(node, uses):
        if isinstance(lazy := decide(partial(fix_by_restart, project, node, uses)), Fix):
            return lazy
    persists = any(
        isinstance(each, ast.keyword) and each.arg == "persistent_workers"
        for each in ast.walk(pickled.shipment.node)
    )
    is_one_pass = len(uses) == 1 and _is_one_pass(project, uses[0]) and not persists
    if not reach.gap and (is_one_pass or not uses):
        description = "Its items are worked out at once and kept in a list, which can be pickled."
        return Fix(description, partial(materialise, node, False))
    description = (
        "Its items are worked out at once. An iterator over that list can be pickled, and is used "
        "up just as before."
    )
    return Fix(description, partial(materialise, node, True))


def _may_fail_unread(node: ast.expr, uses: list[ast.expr]) -> bool:
    """Listed at once, it would also convert the rows that the program never comes to."""
    calls = list(filter(None, map(call_taking, uses)))
    takers = {last_name(call.func) for call in calls}
    # As in `zip(range(count), rows)`.
    takers |= {last_name(a.func) for call in calls for a in call.args if isinstance(a, ast.Call)}
    loops = (owner for owner in map(parent, uses) if isinstance(owner, ast.For))
    is_left = any(isinstance(n, ast.Break | ast.Return) for each in loops for n in ast.walk(each))
    parts = [node.elt] if isinstance(node, ast.GeneratorExp) else [node]
    is_computed = any(isinstance(n, ast.Call | ast.Subscript) for e in parts for n in ast.walk(e))
    return is_computed and (is_left or not {"next", "islice", "range"}.isdisjoint(takers))


def _is_one_pass(project: Project, use: ast.expr) -> bool:
    """Whether each worker goes through it once, from the start, so that a list does the same."""
    function = scope_of(use).function
    if not function or function.name != "__iter__" or project.callers.of(function):
        return False
    call = call_taking(use)
    if call and last_name(call.func) in ("iter", "islice"):
        # Whatever advances the result may rely on sharing its position.
        use = call
        if not isinstance(parent(call), ast.Return) and not project.callers.iterates(call):
            return False
    elif not project.callers.iterates(use) or method_call_on(use):
        return False
    if call and last_name(call.func) == "next":
        return False
    for owner in ancestors(use):
        if isinstance(owner, (*LOOPS, *COMPREHENSIONS)):
            first = owner.generators[0] if isinstance(owner, COMPREHENSIONS) else owner
            if isinstance(first, ast.While) or not contains(first.iter, use):
                return False
    return True
