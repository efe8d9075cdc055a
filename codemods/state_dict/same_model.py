"""Whether a load, or a reader elsewhere, can have the very object that was saved at hand."""

import ast

from fixit_pickle.analysis.behaviour.order import precedes
from fixit_pickle.analysis.flow.values import Class, External, origin
from fixit_pickle.analysis.library.checkpoints import EMA_METHODS, Role
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import call_of, dotted, member_of, parent
from fixit_pickle.analysis.syntax.scopes import scope_of

from .groups import Group
from .objects import is_loaded
from .saves import WholeObject


def has_literal_arguments(project: Project, entry: WholeObject) -> bool:
    """Whether one call makes it, and no flag has a part in that."""
    made = {origin(core.value) for core in entry.built if not is_loaded(core.value)}
    call = made.pop() if len(made) == 1 else None
    if not isinstance(call, ast.Call) or not dotted(call.func):
        return False
    arguments = [*call.args[entry.role is not Role.MODEL :], *(k.value for k in call.keywords)]
    return all(_is_literal(project, each) for each in (call.func, *arguments))


def _is_literal(project: Project, node: ast.expr) -> bool:
    if isinstance(node, ast.Call | ast.Tuple | ast.List | ast.BinOp | ast.UnaryOp):
        parts = (
            getattr(n, "value", n) if isinstance(n, ast.keyword) else n
            for n in ast.iter_child_nodes(node)
        )
        return all(_is_literal(project, each) for each in parts if isinstance(each, ast.expr))
    [value, *others] = project.flow.values(node) or [None]
    if isinstance(value, External):
        return not others and value.name.startswith(("torch.", "torch_ema.", "builtins."))
    return (
        bool(value)
        and not others
        and (isinstance(value, Class) or isinstance(getattr(value, "node", None), ast.Constant))
    )


def loads_into_same_average(project: Project, group: Group) -> list[ast.Assign] | None:
    """The loads of a torch-ema average that knows its parameters, which a rebuilt one would not."""
    saves = list(group.saves)
    entries = [entry for save in saves for entry in save.entries]
    if len(entries) != len(saves) or not group.loads or any(entry.keys for entry in entries):
        return None
    entry, variable = entries[0], entries[0].node
    statements = [parent(call) for call in group.load_calls]
    assignments = [s for s in statements if isinstance(s, ast.Assign) and len(s.targets) == 1]
    names = [*(each.node for each in entries), *(each.targets[0] for each in assignments)]
    if (
        entry.role is not Role.EMA
        or assignments != statements
        or not isinstance(variable, ast.Name)
    ):
        return None
    if any(
        dotted(name) != variable.id or scope_of(name) is not scope_of(variable) for name in names
    ):
        return None
    bindings = scope_of(variable).bindings.get(variable.id, [])
    others = [parent(binding) for binding in bindings if binding not in names]
    building = others[0] if len(others) == 1 else None
    if not isinstance(building, ast.Assign) or len(building.targets) > 1:
        return None
    made = {origin(core.value) for core in entry.built if not is_loaded(core.value)}
    if not made <= {*ast.walk(building)} or not all(
        precedes(building, c) for c in group.load_calls
    ):
        return None
    # Only torch-ema 0.3 takes no parameters here, and that could never save one whole.
    members = map(member_of, project.uses.of_itself(building.value).everywhere())
    calls = (call_of(each) for each in members if each and each.attr in EMA_METHODS)
    return assignments if any(call and not call.args for call in calls) else None
