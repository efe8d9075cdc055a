"""When `state_dict()` and `load_state_dict()` are enough: each load has the very model at hand.

Everything here lists what is known to be harmless, and all else takes the general form.
"""

import ast
from typing import NamedTuple

from fixit_pickle.analysis.behaviour.order import precedes, runs_after, shared_loops
from fixit_pickle.analysis.flow.values import Class, External, origin
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    ancestors,
    call_of,
    call_taking,
    dotted,
    last_name,
    member_of,
    parent,
    start,
)
from fixit_pickle.analysis.syntax.scopes import Scope, module_of, scope_of

from .groups import Group
from .objects import is_loaded
from .saves import WholeObject

_HARMLESS = frozenset("parameters state_dict zero_grad train eval forward weight bias".split())
# The old gradients and optimizers would take part in these.
_TRAINING = ("backward", "step")
_TENSOR_KEEPERS = ("Parameter", "register_buffer")


class SameModelLoad(NamedTuple):
    statement: ast.Assign
    # False if this run has always written the file, so that it can't be an older one.
    may_be_older: bool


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


def loads_into_same_model(project: Project, group: Group) -> list[SameModelLoad] | None:
    saves = list(group.saves)
    entries = [entry for save in saves for entry in save.entries]
    if len(entries) != len(saves) or not group.loads or any(entry.keys for entry in entries):
        return None
    entry, variable = entries[0], entries[0].node
    statements = [parent(call) for call in group.load_calls]
    assignments = [s for s in statements if isinstance(s, ast.Assign) and len(s.targets) == 1]
    names = [*(each.node for each in entries), *(each.targets[0] for each in assignments)]
    if assignments != statements or not isinstance(variable, ast.Name):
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
    if entry.role is Role.EMA:
        # Only torch-ema 0.3 takes no parameters here, and that could never save one whole.
        calls = (call_of(m) for n in _uses(project, building.value) if (m := member_of(n)))
        is_new = any(c and last_name(c.func) in facts.EMA_METHODS and not c.args for c in calls)
        return [SameModelLoad(each, False) for each in assignments] if is_new else None
    if any(map(project.mentioning, ("set_default_dtype", "set_default_tensor_type"))):
        return None
    if entry.role is not Role.MODEL or not _is_fixed(project, entry, building.value):
        return None
    uses = [n for each in (building, *assignments) for n in _uses(project, each.value)]
    if not all(_is_harmless(n, group) for n in uses) or module_of(variable).mentions(
        "requires_grad"
    ):
        return None
    # `p.data = p.data.half()` changes a type, which `load_state_dict` would change back.
    accesses = module_of(variable).index.attributes.get("data", ())
    if any(isinstance(each.ctx, ast.Store) for each in accesses):
        return None
    if not all(_loses_nothing(project, each, building, uses) for each in assignments):
        return None
    written = [ast.dump(s.node.args[-1]) for s in saves if isinstance(s.node, ast.Call)]
    return [
        SameModelLoad(
            each,
            not any(
                precedes(save.node, each.value)
                and isinstance(each.value, ast.Call)
                and written[n] in map(ast.dump, each.value.args[:1])
                for n, save in enumerate(saves)
            ),
        )
        for each in assignments
    ]


def _uses(project: Project, made: ast.expr) -> list[ast.expr]:
    return project.uses.of_itself(made).everywhere()


def _is_harmless(node: ast.expr, group: Group) -> bool:
    """Whether a use changes no more than tensors and the mode, and keeps no second name."""
    if member := member_of(node):
        is_move = member.attr in facts.MOVES and not isinstance(node, ast.Name)
        return isinstance(member.ctx, ast.Load) and (member.attr in _HARMLESS or is_move)
    call = call_taking(node)
    is_shown = call and (dotted(call.func) == "print" or any(s.node is call for s in group.saves))
    return bool(call_of(node) or is_shown or isinstance(parent(node), ast.Expr))


def _loses_nothing(
    project: Project, load: ast.Assign, building: ast.Assign, uses: list[ast.expr]
) -> bool:
    """The device, the mode and what an optimizer holds must come out as they did."""
    scope, name = scope_of(load), dotted(building.targets[0])
    reads = sorted((n for n in scope.reads if n.id == name), key=start)
    if any(isinstance(parent(n), ast.Assign | ast.List | ast.Tuple | ast.Dict) for n in reads):
        return False
    assert isinstance(load.value, ast.Call)
    members = [member for node in uses if (member := member_of(node))]
    is_placed = len(load.value.args) > 1 or any(
        k.arg == "map_location" for k in load.value.keywords
    )
    if is_placed and any(member.attr in facts.MOVES for member in members):
        return False
    following = next((n for n in reads if start(n) > start(load)), None)
    sets_mode = (
        following and last_name(parent(following)) in facts.MODES and precedes(load, following)
    )
    if not sets_mode and any(member.attr == "eval" for member in members):
        return False
    if all(start(n) > start(load) and not shared_loops(n, load) for n in reads):
        return True
    later = [c for c in scope.calls if runs_after(c, load) or shared_loops(c, load)]
    run = (n for call in later for n in project.call_graph.all_code_run_by(call))
    is_kept = any(
        c and isinstance(v, Class)
        for n in reads
        if (c := call_taking(n))
        for v in project.flow.values(c.func)
    )
    return not is_kept and not any(last_name(getattr(n, "func", n)) in _TRAINING for n in run)


def _is_fixed(project: Project, entry: WholeObject, made: ast.expr) -> bool:
    """Whether every run builds the same model, and a state_dict holds all that changes in it."""
    if any(core.wrappers for core in entry.built) or not has_literal_arguments(project, entry):
        return False
    pending = [core.value for core in entry.built if not is_loaded(core.value)]
    calls = [
        n for value in pending for n in ast.walk(origin(value) or made) if isinstance(n, ast.Call)
    ]
    seen: set[Scope] = set()
    for call in calls:
        for callee in project.flow.values(call.func):
            if isinstance(callee, Class) and callee.scope not in seen:
                classes = project.classes.mro(callee.scope)
                seen.update(classes)
                if project.classes.library_bases(callee.scope) != ["torch.nn.Module"]:
                    return False
                for method in (each for cls in classes for each in cls.children):
                    if not _is_plain_method(project, method):
                        return False
                    calls += method.calls * (method.name == "__init__")
            elif not isinstance(callee, Class) and not _builds_only_state(
                call, getattr(callee, "name", "")
            ):
                return False
    return True


def _is_plain_method(project: Project, method: Scope) -> bool:
    if method.name != "__init__":
        changes = project.mutations.of_self(method)
        return method.name == "forward" and not any(change.is_certain for change in changes)
    outer = (n for n in method.free_reads() if not isinstance(parent(n), ast.Attribute))
    members = (m for n in method.free_reads() if (m := member_of(n)))
    return not method.children and all(_is_literal(project, each) for each in (*outer, *members))


def _builds_only_state(call: ast.Call, name: str) -> bool:
    keepers = (n for n in (call, *ancestors(call)) if isinstance(n, ast.Call))
    is_kept = any(
        last_name(each.func) in _TENSOR_KEEPERS and len(each.args) + len(each.keywords) <= 2
        for each in keepers
    )
    is_layer = facts.role_of_library(name) is Role.MODEL and name.startswith("torch.nn.")
    return (
        is_kept
        or is_layer
        or name.endswith(".__init__")
        or name in ("builtins.super", "builtins.range")
    )
