"""What can be told of an argument's value from the source."""

import ast

from fixit_pickle.analysis.flow.strings import ANY, patterns_of
from fixit_pickle.analysis.flow.values import Built, invocation_of, origin
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import last_name

UNCERTAIN = object()
_MAKES_TEXT = frozenset({"str", "format", "join", "lower", "upper", "strip", "replace"})


def option(project: Project, call: ast.Call, slot: Slot, default: object) -> set[object]:
    """The constants that an argument may be, with UNCERTAIN for anything else."""
    passed = project.calls.argument(invocation_of(call), slot)
    found = {
        value.node.value
        if isinstance(value, Built) and isinstance(value.node, ast.Constant)
        else UNCERTAIN
        for value in passed.flow
    }
    return found or {UNCERTAIN if passed.is_certain else default}


def may_be_text(project: Project, node: ast.expr) -> bool:
    """Whether something shows it to be a string."""
    return patterns_of(project, node) != {ANY} or any(
        isinstance(made, ast.JoinedStr) or last_name(getattr(made, "func", node)) in _MAKES_TEXT
        for made in map(origin, project.flow.values(node))
    )
