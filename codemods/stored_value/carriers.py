"""The expressions that hand a module to what gets pickled."""

import ast
from collections.abc import Iterator

from fixit_pickle.analysis.flow.values import External, Value, may_be_same, route
from fixit_pickle.analysis.processes.pickling import Held, Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import assigned_expression, last_name, parent
from fixit_pickle.analysis.syntax.scopes import scope_of

from .edit import WRAPPERS

_WRAPPER_NAMES = tuple(WRAPPERS.values())


def carriers(project: Project, pickled: Pickled) -> list[ast.expr] | None:
    """Those nearest to the holder that are not wrapped yet. None if there is none to be seen."""
    nearest = [pickled.place, *_item_stores(project, pickled)] if pickled.place else []
    if isinstance(pickled.place, ast.arg):
        # Of `*args` or `**kwargs`, which the callers fill.
        nearest += (site.node for site in project.callers.of(scope_of(pickled.place)))
    earlier = [[step.node] for step in reversed(route(pickled.step))]
    for places in [nearest, *earlier]:
        parts = dict.fromkeys(part for place in places for part in _parts(place))
        found = [part for part in parts if _may_hold(project, part, pickled.value)]
        if found:
            return [part for part in found if not _is_wrapped(part)]
    return None


def _item_stores(project: Project, pickled: Pickled) -> Iterator[ast.AST]:
    """Each `container[key] = ...`."""
    if pickled.held is Held.ITEM and pickled.place:
        for use in project.uses.of(pickled.place).in_repository():
            if not use.inside and isinstance(owner := parent(use.node), ast.Subscript):
                yield from [owner] if isinstance(owner.ctx, ast.Store) else []


def _parts(place: ast.AST) -> Iterator[ast.expr]:
    if isinstance(getattr(place, "ctx", None), ast.Store):
        if value := assigned_expression(place):
            yield from _elements(value)
    elif isinstance(place, ast.Return) and place.value:
        yield from _elements(place.value)
    elif isinstance(place, ast.expr):
        yield from _elements(place)
        if isinstance(place, ast.Call) and not _is_wrapper_call(place):
            for argument in [*place.args, *(keyword.value for keyword in place.keywords)]:
                yield from _elements(argument)


def _elements(node: ast.expr) -> Iterator[ast.expr]:
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        children = node.elts
    elif isinstance(node, ast.Dict):
        children = node.values
    elif isinstance(node, ast.ListComp | ast.SetComp | ast.GeneratorExp):
        children = [node.elt]
    elif isinstance(node, ast.DictComp):
        children = [node.value]
    elif isinstance(node, ast.BinOp):
        children = [node.left, node.right]
    else:
        children = []
        if not isinstance(node, ast.Starred):
            yield node
    for child in children:
        yield from _elements(child)


def _may_hold(project: Project, node: ast.expr, module: Value) -> bool:
    values = project.flow.values(node)
    return module in values or (
        not isinstance(module, External) and any(may_be_same(module, each) for each in values)
    )


def _is_wrapper_call(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and last_name(node.func).startswith(_WRAPPER_NAMES)


def _is_wrapped(node: ast.expr) -> bool:
    return _is_wrapper_call(node) or _is_wrapper_call(parent(node))
