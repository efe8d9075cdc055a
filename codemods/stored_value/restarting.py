"""An iterator that can't become a list is sent as the call that makes it."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import Generator, Made, constants, origin
from fixit_pickle.analysis.library.boundaries import DATALOADER, Slot
from fixit_pickle.analysis.library.objects import WORKER_METHODS
from fixit_pickle.analysis.library.values import ADAPTERS
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import ancestors, brief, call_taking, contains, last_name
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import inner_scope, scope_of, where
from fixit_pickle.engine.rule import Fix, Unsafe

from .eager import obstacle
from .edit import make_restartable
from .kinds import kind_of_iterator

_NESTED = "it reads from another iterator"
_DESCRIPTION = "It is now pickled as the call that makes it, and each worker makes it again."


def fix_by_restart(project: Project, node: ast.expr, uses: list[ast.expr]) -> Fix:
    """Raises Unsafe, with a clause, if a worker's own would give other items than the parent's."""
    nodes = list(_with_inner_iterators(project, node))
    advancing = (use for use in uses if project.callers.iterates(use) or _is_handed_on(use))
    early = [use for use in advancing if not project.worker_only.only_in_workers(use)]
    reason = early and (obstacle(project, node, is_replayed=True) or (nodes[1:] and _NESTED))
    # That the parent reads a sample itself is often only possible. If it does, pickling fails.
    sure = (
        use for use in early if getattr(scope_of(use).function, "name", "") not in WORKER_METHODS
    )
    if reason and (use := next(sure, None)):
        raise Unsafe(f"the parent may take items first ({where(use)}), and {reason}")
    return Fix(_DESCRIPTION, partial(make_restartable, nodes, bool(early and not reason)))


def _is_handed_on(use: ast.expr) -> bool:
    """A list that takes it leaves it as it is, and what reads that list is among its uses."""
    call = call_taking(use)
    return bool(call) and getattr(call and call.func, "attr", "") not in ("append", "insert")


def _with_inner_iterators(project: Project, node: ast.expr) -> Iterator[ast.expr]:
    yield node
    if isinstance(node, ast.GeneratorExp):
        given, is_lazy = [node.generators[0].iter], True
        loops = [each for each in ancestors(node) if isinstance(each, ast.For)]
        loops += (loop for each in ancestors(node) for loop in getattr(each, "generators", ()))
        for read in inner_scope(node).captured_reads():
            # The lambda that makes it again could not be hoisted.
            if any(contains(loop.target, b) for loop in loops for b in bindings_of(read)):
                raise Unsafe(f"it sees the last value of the loop's `{read.id}`")
    else:
        assert isinstance(node, ast.Call)
        given = [*node.args, *(keyword.value for keyword in node.keywords)]
        is_lazy = not any(isinstance(each, Generator) for each in project.flow.values(node))
        is_listing = last_name(node.func) in ("walk", "iglob", "glob", "rglob")
        if is_lazy and not (is_listing or project.flow.names(node.func) <= ADAPTERS):
            raise Unsafe(f"`{brief(node.func)}` may give other items when it is called again")
    for argument in given:
        for value in project.flow.values(
            getattr(argument, "value", argument) if isinstance(argument, ast.Starred) else argument
        ):
            if kind_of_iterator(project, value):
                if origin(value) is not argument or isinstance(node, ast.GeneratorExp):
                    raise Unsafe(f"it reads from the iterator `{brief(argument)}`")
                yield from _with_inner_iterators(project, argument)
            elif isinstance(value, Made) and value.name == DATALOADER:
                count = project.calls.argument(value.invocation, Slot(5, "num_workers")).flow
                if list(constants(count)) != [0] * len(count):
                    raise Unsafe(f"a worker can't start the workers of `{brief(argument)}`")
            elif isinstance(value, Made) and value.name == "builtins.open":
                raise Unsafe(f"it reads on in the file `{brief(argument)}`")
            elif (
                isinstance(origin(value), ast.Set | ast.SetComp)
                or getattr(value, "name", "") == "builtins.set"
            ):
                raise Unsafe(f"a copy of the set `{brief(argument)}` may have another order")
