"""Each `torch.load`, and what the program does with the result."""

import ast
from dataclasses import dataclass, field
from functools import partial

from fixit_pickle.analysis.flow.roles import role_of
from fixit_pickle.analysis.flow.strings import Patterns
from fixit_pickle.analysis.flow.values import Frame, Invocation
from fixit_pickle.analysis.library.checkpoints import (
    DATA_MEMBERS,
    FROM_STATE,
    LOAD,
    LOAD_PATH,
    MODEL_WRAPPERS,
    OBJECT_MEMBERS,
    Role,
    role_of_library,
)
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    Key,
    call_of,
    call_taking,
    constant_key,
    defaults,
    last_name,
    parent,
)
from fixit_pickle.analysis.syntax.scopes import scope_of

from .contexts import contexts
from .objects import is_loaded, is_of_module, library_names
from .saves import path_patterns

# An object is soon used as one; a dict of tensors may wander through a whole library.
_LOOK_STEPS = 600
_TYPE_TESTS = frozenset({"builtins.isinstance", "builtins.hasattr", "builtins.type"})
_FORM_WORDS = frozenset({"dict", "OrderedDict", "Mapping", "Module", "state_dict", "keys", "items"})
_WRAPPER_MEMBERS = frozenset(MODEL_WRAPPERS.values())


@dataclass(eq=False)
class Load:
    """One call of `torch.load`, as one caller of its function reaches it."""

    invocation: Invocation
    patterns: Patterns
    # The call, then the calls of the helpers that do nothing with its result but return it.
    nodes: list[ast.expr]

    @property
    def node(self) -> ast.expr:
        return self.invocation.node


@dataclass
class Usage:
    """What is done with a loaded value."""

    members: dict[str, ast.expr] = field(default_factory=dict)
    # The expressions that take an item out of it, by key.
    items: dict[Key, list[ast.expr]] = field(default_factory=dict)
    # Each `value.state_dict()` and `value.module.state_dict()`.
    state_calls: list[ast.Call] = field(default_factory=list)
    # Each `x.load_state_dict(value)`.
    state_loads: list[ast.Call] = field(default_factory=list)
    as_object: list[ast.expr] = field(default_factory=list)
    as_data: list[ast.expr] = field(default_factory=list)
    # Uses that would suit either.
    unclear: list[ast.expr] = field(default_factory=list)
    is_type_tested: bool = False
    is_complete: bool = True

    @property
    def needs_object(self) -> bool:
        return bool(self.as_object or self.state_calls)


def find_loads(project: Project, only_of_objects: bool) -> list[Load]:
    loads = []
    for call in project.callers.of_library(LOAD):
        look = partial(_may_be_object, project, call.node)
        if only_of_objects and not project.memo.within(_LOOK_STEPS, look):
            continue
        for frame in contexts(project, call.node):
            invocation = call._replace(frame=frame)
            names = path_patterns(project, invocation, LOAD_PATH)
            loads.append(Load(invocation, names, _handed_out(project, call.node, frame)))
    return loads


def _may_be_object(project: Project, node: ast.expr, depth: int = 2) -> bool:
    """A quick look at how the value, or an item of it, is used."""
    if (call := call_taking(node)) and last_name(call.func) == "load_state_dict":
        return False
    if _is_in_safe_loader(node):
        return False
    for use in project.uses.of(node).so_far:
        owner = parent(use.node)
        if call_of(use.node) or (isinstance(owner, ast.Attribute) and owner.attr in OBJECT_MEMBERS):
            return True
        if isinstance(owner, ast.Subscript) and isinstance(owner.ctx, ast.Load) and depth:
            if isinstance(constant_key(owner.slice), str) and _may_be_object(
                project, owner, depth - 1
            ):
                return True
    return False


def _is_in_safe_loader(node: ast.expr) -> bool:
    """A function with `weights_only=True` in its signature is there to read tensors."""
    function = scope_of(node).function
    given = defaults(function.definition) if function else {}
    return any(
        parameter.arg == "weights_only" and getattr(default, "value", None) is True
        for parameter, default in given.items()
    )


def _handed_out(project: Project, node: ast.expr, frame: Frame | None) -> list[ast.expr]:
    if not frame or not frame.invocation or not _is_only_returned(project, node):
        return [node]
    return [node, *_handed_out(project, frame.invocation.node, frame.invocation.frame)]


def _is_only_returned(project: Project, node: ast.expr) -> bool:
    match parent(node):
        case ast.Return():
            return True
        case ast.Assign([ast.Name() as target]) if target.id not in scope_of(node).declared:
            reads = project.references.reads(target)
            return bool(reads) and all(isinstance(parent(read), ast.Return) for read in reads)
    return False


def usage_of(project: Project, nodes: list[ast.expr]) -> Usage:
    usage = Usage()
    for node in nodes:
        reach = project.uses.of(node)
        usage.is_complete &= not reach.gap
        for use in reach.so_far:
            if call_taking(use.node) is node:
                # `checkpoint = torch.load(checkpoint)`, on a global.
                continue
            if not use.inside:
                _record(project, use.node, usage)
            elif call_taking(use.node) and not isinstance(parent(use.node), ast.Attribute):
                usage.unclear.append(use.node)
    return usage


def _record(project: Project, node: ast.expr, usage: Usage) -> None:
    owner = parent(node)
    match owner:
        case ast.Attribute(attr="get" | "pop") if (call := call_of(owner)) and call.args:
            _record_item(project, call, call.args[0], usage)
        case ast.Attribute() if is_of_module(project, owner):
            pass
        case ast.Attribute(attr=name):
            usage.members.setdefault(name, owner)
            if state_call := _state_call(owner):
                usage.state_calls.append(state_call)
            elif name in OBJECT_MEMBERS:
                usage.as_object.append(node)
            elif name != "keys":
                (usage.as_data if name in DATA_MEMBERS else usage.unclear).append(node)
        case ast.Subscript(value, index, ast.Load()) if value is node:
            _record_item(project, owner, index, usage)
        case ast.Assign([ast.Tuple(targets) | ast.List(targets)]):
            for position, target in enumerate(targets):
                is_exact = not any(isinstance(each, ast.Starred) for each in targets)
                usage.items.setdefault(position if is_exact else None, []).append(target)
        case ast.Call(func) if func is node:
            usage.as_object.append(node)
        case ast.Compare() | ast.If() | ast.IfExp() | ast.UnaryOp(ast.Not()) | ast.Expr():
            pass
        case ast.Subscript(value) if value is node:
            pass
        case ast.BinOp(op=op) if not isinstance(op, ast.Mod):
            usage.as_data.append(node)
        case _ if call := call_taking(node):
            _record_argument(project, node, call, usage)
        case _:
            usage.unclear.append(node)


def _record_item(project: Project, item: ast.expr, index: ast.expr, usage: Usage) -> None:
    keys: list[Key] = [*(project.flow.key(index, None) or [])]
    for key in keys or [None]:
        usage.items.setdefault(key, []).append(item)


def _state_call(attribute: ast.Attribute) -> ast.Call | None:
    while attribute.attr in _WRAPPER_MEMBERS and isinstance(
        owner := parent(attribute), ast.Attribute
    ):
        attribute = owner
    call = call_of(attribute) if attribute.attr == "state_dict" else None
    return call if call and not call.args and not call.keywords else None


def _record_argument(project: Project, node: ast.expr, call: ast.Call, usage: Usage) -> None:
    names = library_names(project, call)
    callees = project.flow.values(call.func)
    if last_name(call.func) == "load_state_dict":
        usage.state_loads.append(call)
    elif FROM_STATE in names:
        usage.is_type_tested = True
    elif names & _TYPE_TESTS:
        if _tells_forms_apart(call):
            usage.is_type_tested = True
        else:
            usage.unclear.append(node)
    elif names & MODEL_WRAPPERS.keys() or Role.SCHEDULER in map(role_of_library, names):
        usage.as_object.append(node)
    elif any(role_of(project, c) is Role.MODEL or is_loaded(c) for c in callees) or any(
        name.startswith(("numpy.", "torch.utils.data.", "torch.nn.functional."))
        or (name.count(".") == 1 and name.startswith("torch.") and name != "torch.save")
        for name in names
    ):
        usage.as_data.append(node)
    else:
        usage.unclear.append(node)


def _tells_forms_apart(call: ast.Call) -> bool:
    """`isinstance(x, dict)` and the like, as opposed to a question about a model."""
    test = parent(call) if len(call.args) == 1 else call
    words = (last_name(node) or constant_key(node) for node in ast.walk(test))
    return not _FORM_WORDS.isdisjoint(words)


def nodes_at(project: Project, load: Load, keys: tuple[Key, ...]) -> list[ast.expr]:
    """The expressions, or unpacking targets, that take one place out of what was loaded."""
    nodes = load.nodes[-1:]
    for key in keys:
        nodes = usage_of(project, nodes).items.get(key, [])
    return nodes
