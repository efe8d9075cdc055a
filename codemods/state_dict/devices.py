"""A pickle comes back on the device of its tensors; load_state_dict leaves a model where it is."""

import ast
import re

from fixit_pickle.analysis.flow.calls import direct_argument
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    contains,
    last_name,
    method_call_on,
    parent,
    start,
    statement_of,
)
from fixit_pickle.analysis.syntax.scopes import module_of, scope_of

from .groups import Read
from .recipes import Recipe


def must_move(
    project: Project,
    recipe: Recipe,
    reused: Recipe | None,
    read: Read,
    node: ast.expr,
    is_alone: bool,
) -> bool:
    """Whether the model could end up on another device than the loaded tensors."""
    given = [direct_argument(load.invocation, facts.MAP_LOCATION) for load in read.loads]
    places = {ast.unparse(each.node) if each else None for each in given}
    moves = [move for move in recipe.history.moves if last_name(move.func) != "cpu"]
    homes = {ast.unparse(move.args[0]) if move.args else "cuda" for move in moves}
    if is_alone and _is_moved_next(project, node):
        return False
    to_cpu = all(
        place and re.search(r"'cpu'|lambda (\w+), \w+: \1$", place) and " if " not in place
        for place in places
    )
    if reused and reused is not recipe and reused.history.moves:
        return True
    if not moves:
        return not to_cpu and places != {None}
    if reused is recipe:
        is_settled = all(
            start(m) < start(node) and module_of(m) is module_of(node) for m in recipe.history.moves
        )
        return not (
            is_settled and len(moves) == len(recipe.history.moves) and places <= {None, *homes}
        )
    return not to_cpu


def _is_moved_next(project: Project, node: ast.expr) -> bool:
    link = node
    while method := method_call_on(link):
        if method[0] in facts.MOVES:
            return True
        link = method[1]
    uses = sorted((use.node for use in project.uses.of(node).in_repository()), key=start)
    for use in uses if all(scope_of(use) is scope_of(node) for use in uses[:1]) else ():
        method = method_call_on(use)
        if not method or method[0] not in facts.MODES or not _surely_follows(node, use):
            return bool(method and method[0] in facts.MOVES and _surely_follows(node, use))
    return False


def _surely_follows(first: ast.expr, second: ast.expr) -> bool:
    return start(first) < start(second) and contains(parent(statement_of(second)), first)
