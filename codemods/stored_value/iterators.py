"""A generator, or an iterator over one, on an object that gets pickled."""

import ast
from functools import partial

from fixit_pickle.analysis.flow.values import Built, Function, Generator, Made, Value
from fixit_pickle.analysis.library.values import (
    ADAPTERS,
    LISTING_FUNCTIONS,
    LISTING_METHODS,
    MAPPERS,
    READERS,
    UNPICKLABLE_ITEMS,
)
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
from fixit_pickle.engine.rule import Fix, Unsafe

from .eager import obstacle
from .edit import materialise

_ALTERNATIVE = "Keep what it is made from, and build it where it is used, such as in `__iter__`."


def kind_of_iterator(project: Project, value: Value, seen: tuple[Value, ...] = ()) -> str | None:
    """What a message calls it, if it is an iterator that can't be pickled."""
    if isinstance(value, Generator):
        return "a generator"
    if isinstance(value, Built):
        return "a generator" if isinstance(value.node, ast.GeneratorExp) else None
    if not isinstance(value, Made) or not isinstance(value.node, ast.Call):
        return None
    method = value.name.rpartition(".")[2]
    if value.name in LISTING_FUNCTIONS or (
        method in LISTING_METHODS and value.name.startswith(("pathlib.", "?"))
    ):
        return "a generator"
    if value.name in READERS:
        return "an iterator"
    if value.name not in ADAPTERS or value in seen:
        return None
    for index, (_, flow) in enumerate(project.calls.all_arguments(value.invocation)):
        for each in flow:
            if index == 0 and value.name in MAPPERS and _is_local_function(each):
                return f"a `{method}` object over a local function"
            if kind_of_iterator(project, each, (*seen, value)):
                return f"a lazy `{method}` over a generator"
    return None


def _is_local_function(value: Value) -> bool:
    return isinstance(value, Function) and (
        isinstance(value.scope.node, ast.Lambda) or (value.scope.is_local and not value.receiver)
    )


def fix_iterator(project: Project, node: ast.expr, pickled: Pickled) -> Fix:
    reach = project.uses.of_itself(node)
    uses = reach.in_repository()
    for use in uses:
        owner = parent(use)
        if isinstance(owner, ast.Attribute) and owner.attr not in ("__iter__", "__next__"):
            raise Unsafe(f"Its `.{owner.attr}` is used ({where(use)}). {_ALTERNATIVE}")
    if isinstance(pickled.value, Made) and pickled.value.name in UNPICKLABLE_ITEMS:
        raise Unsafe(f"Its items can't be pickled either. {_ALTERNATIVE}")
    if reason := obstacle(project, node):
        raise Unsafe(f"It can't become a list: {reason}. {_ALTERNATIVE}")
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
