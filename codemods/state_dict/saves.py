"""Each `torch.save`, and what it writes that is not plain data."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from fixit_pickle.analysis.flow.calls import direct_argument
from fixit_pickle.analysis.flow.containers import is_container, is_mapping
from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.roles import role_of
from fixit_pickle.analysis.flow.strings import ANY, Patterns, patterns
from fixit_pickle.analysis.flow.values import (
    Argument,
    Built,
    External,
    Flow,
    Frame,
    Function,
    Instance,
    Invocation,
    Made,
    Passing,
    Step,
    Value,
    frame_of,
    is_unknown,
    origin,
)
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    Key,
    ancestors,
    assigned_expression,
    call_of,
    constant_key,
    dotted,
    last_name,
    member_of,
    method_call_on,
    parent,
)
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import Module, Scope, module_of, scope_of
from fixit_pickle.analysis.syntax.spellings import DEFINED_FUNCTION

from .contexts import Given, argument_for, contexts
from .objects import Core, cores, is_state_dict
from .paths import PathMatch, best_match

Keys = tuple[Key, ...]
# Deeper objects are not looked for. They are still converted along with any that is found.
_MAX_NESTING = 4
_SOURCE_AND_COPY = Slot(0, "src"), Slot(1, "dst")
_RENAMING = ("rename", "replace")


class WholeObject(NamedTuple):
    """A whole model, optimizer or the like in a checkpoint."""

    # Where it lies in the checkpoint; empty if it is all of it.
    keys: Keys
    node: ast.expr
    role: Role
    built: list[Core]


class Foreign(NamedTuple):
    """Something else in a checkpoint that `weights_only=True` refuses."""

    keys: Keys
    node: ast.expr
    value: Value
    step: Step | None
    name: str


@dataclass(eq=False)
class Save:
    """One call of `torch.save`, as one caller of its function reaches it."""

    project: Project
    invocation: Invocation
    entries: list[WholeObject] = field(default_factory=list)
    foreign: list[Foreign] = field(default_factory=list)
    # The keys or positions of the checkpoint, if it is a container.
    keys: set[Key] = field(default_factory=set)
    # What else it holds, apart from state_dicts and the containers themselves.
    others: Flow = field(default_factory=dict)
    # For each item that was looked into, the fewest containers that were around it.
    depths: dict[object, int] = field(default_factory=dict)

    @cached_property
    def flow(self) -> Flow:
        return self.project.calls.argument(self.invocation, facts.SAVED_OBJECT).flow

    @cached_property
    def patterns(self) -> Patterns:
        return path_patterns(self.project, self.invocation, facts.SAVE_PATH)

    @property
    def given(self) -> Given | None:
        return _saved_expression(self.invocation)

    @property
    def node(self) -> ast.expr:
        return self.invocation.node

    @property
    def callers(self) -> list[ast.expr]:
        """The call, then the calls of the helpers that lead to it."""
        calls = [self.invocation]
        while (frame := calls[-1].frame) and frame.invocation:
            calls.append(frame.invocation)
        return [call.node for call in calls]


def path_patterns(project: Project, invocation: Invocation, slot: Slot) -> Patterns:
    """A path that can't be followed to its end may be any."""
    found = watched(lambda: patterns(project, project.calls.argument(invocation, slot).flow))
    return found.so_far | {ANY} if found.gap else found.so_far


def find_saves(project: Project) -> list[Save]:
    saves: dict[object, Save] = {}
    for call in project.callers.of_library(facts.SAVE):
        for frame in contexts(project, call.node):
            save = saves.setdefault((call.node, frame), Save(project, call._replace(frame=frame)))
            if save.given:
                _look_into(save, *save.given, ())
    if any(save.entries or save.foreign for save in saves.values()):
        _add_copies(project, list(saves.values()))
    return list(saves.values())


def _saved_expression(invocation: Invocation) -> Given | None:
    given = direct_argument(invocation, facts.SAVED_OBJECT)
    if given and given.passing is Passing.PLAIN:
        return given.node, invocation.frame
    # `torch.save(*args, **kwargs)`, in a helper that only picks the process that writes.
    frame, first = invocation.frame, next(iter(invocation.arguments), None)
    if frame and frame.invocation and first and isinstance(first.node, ast.Name):
        signature = frame.scope.definition.args
        if bindings_of(first.node) == [signature.vararg] and not signature.args:
            return _saved_expression(frame.invocation)
    return None


def _add_copies(project: Project, saves: list[Save]) -> None:
    """A file that is copied or renamed has both names."""
    for call, source, copy in _copies(project, {module_of(save.node): None for save in saves}):
        for save in saves:
            is_near = module_of(save.node) is module_of(call)
            least = PathMatch.POSSIBLE if is_near else PathMatch.SIMILAR
            if any(best_match(save.patterns, each) >= least for each in source):
                save.patterns |= copy


def _copies(
    project: Project, savers: Iterable[Module]
) -> Iterator[tuple[ast.expr, Patterns, Patterns]]:
    for name in sorted(facts.FILE_COPIES):
        is_used = project.mentioning(name.partition(".")[0])
        for call in project.callers.of_library(name) if is_used else ():
            source, copy = (path_patterns(project, call, slot) for slot in _SOURCE_AND_COPY)
            yield call.node, source, copy
    # A Path's own methods. The `replace` of a string takes two arguments.
    for member in (m for e in savers for w in _RENAMING for m in e.index.attributes.get(w, ())):
        if (moving := call_of(member)) and len(moving.args) == 1 and not moving.keywords:
            both = Invocation(moving, (Argument(member.value), Argument(moving.args[0])))
            source, copy = (path_patterns(project, both, slot) for slot in _SOURCE_AND_COPY)
            yield moving, source, copy


def _look_into(
    save: Save, node: ast.expr, frame: Frame | None, keys: Keys, seen: tuple[Value, ...] = ()
) -> None:
    project, visit = save.project, (node, frame, keys)
    if save.depths.get(visit, _MAX_NESTING + 1) <= len(seen):
        return
    save.depths[visit] = len(seen)
    save.keys.update(keys[:1])
    if isinstance(node, ast.IfExp):
        for branch in (node.body, node.orelse):
            _look_into(save, branch, frame, keys, seen)
        return
    # Most saves end here, without the cost of finding out whose state it is.
    if _gives_plain_data(project, node) or _is_tested_for_state(node):
        return
    if not keys and seen and isinstance(node, ast.Call):
        # `**thing.describe()`, where only one method of that name spells out a dict.
        returned = (
            r.value for m in _methods_named(project, last_name(node.func)) for r in m.returns
        )
        tables = [each for each in returned if isinstance(each, ast.Dict)]
        if len(tables) == 1 and any(map(is_unknown, project.flow.quick_values(node).so_far)):
            _look_into(save, tables[0], None, keys, seen)
    # A checkpoint's other items, such as a metric, may take long to trace and come to nothing.
    if keys and not _is_used_as_model(project, node, frame):
        if all(map(_is_plain, project.flow.quick_values(node).so_far)):
            return
    found = list(cores(project, project.flow.values(node, frame)))
    built = [core for core in found if role_of(project, core.value)]
    role = role_of(project, built[0].value) if built else None
    opaque = [core for core in found if _is_opaque(project, core.value)]
    is_data = any(is_container(core.value) or is_state_dict(core.value) for core in found)
    if not role and opaque and not is_data:
        if opaque[0].wrappers or _is_used_as_model(project, node, frame):
            role = Role.MODEL
    if not role and not keys and (holders := [c for c in found if _holds_model(project, c.value)]):
        role, built = Role.MODEL, holders
    if role:
        save.entries.append(WholeObject(keys, node, role, built + opaque))
    for value, _, step in found:
        if is_container(value) and len(seen) < _MAX_NESTING and value not in seen:
            for more, item in _items_of(project, value):
                _look_into(save, item, frame_of(value) or frame, keys + more, (*seen, value))
        elif not role_of(project, value):
            save.others[value] = step
        if not role and (name := _refused(value)):
            save.foreign.append(Foreign(keys, node, value, step, name))


def _holds_model(project: Project, value: Value) -> bool:
    parts = project.holdings.of(value) if isinstance(value, Instance) else []
    return any(role_of(project, part.value) is Role.MODEL for part in parts)


def _refused(value: Value) -> str | None:
    if isinstance(value, Instance):
        return f"an object of the class `{value.cls.scope.name}`"
    return facts.refused_by_default(value.name) if isinstance(value, Made) else None


def _is_opaque(project: Project, value: Value) -> bool:
    """Whether its class is not known, so that only its use can show it to be a model."""
    if isinstance(value, Instance):
        return not role_of(project, value) and bool(project.classes.library_bases(value.cls.scope))
    is_library = isinstance(value, External | Made) and value.name != facts.TO_STATE
    return is_library and not role_of(project, value)


def _is_used_as_model(project: Project, node: ast.expr, frame: Frame | None) -> bool:
    match node:
        case ast.IfExp(_, first, second):
            return any(_is_used_as_model(project, each, frame) for each in (first, second))
        case ast.Call(func, [inner]) if last_name(func) in facts.GIVE_MODEL_BACK:
            return last_name(func) != "deepcopy" or _is_used_as_model(project, inner, frame)
        case ast.Call(ast.Attribute(inner, name)) if (
            name in facts.MODES | facts.MOVES | facts.CASTS
        ):
            return _is_used_as_model(project, inner, frame)
        case ast.Attribute(_, "module") | ast.Attribute(ast.Name("self"), "model"):
            return True
    scope, text = scope_of(node), dotted(node)
    index = scope.module.index
    namesakes = (index.names if isinstance(node, ast.Name) else index.attributes).get
    for each in namesakes(last_name(node), ()) if text else ():
        member = member_of(each)
        is_same = scope_of(each) is scope or not isinstance(node, ast.Name)
        if member and member.attr in facts.MODEL_MEMBERS and is_same and dotted(each) == text:
            return True
    bindings = bindings_of(node) if isinstance(node, ast.Name) else []
    # A helper that only code out of sight calls has nothing but its parameter's name to go by.
    if text in facts.MODEL_NAMES and any(isinstance(each, ast.arg) for each in bindings):
        if scope.is_function and not project.callers.of(scope):
            return True
    bindings = bindings if frame else []
    passed = (argument_for(project, b, frame) for b in bindings if isinstance(b, ast.arg))
    return any(_is_used_as_model(project, *each) for each in passed if each)


def _gives_plain_data(project: Project, node: ast.expr | None, depth: int = 2) -> bool:
    """`model.state_dict()`, or a call of a function that returns just that."""
    if not isinstance(node, ast.Call):
        return False
    name = last_name(node.func)
    # A class's own method of that name may return anything.
    if name in facts.PLAIN_RESULTS and not (name == "state_dict" and _methods_named(project, name)):
        return True
    callees = project.flow.quick_values(node.func).so_far if depth else {}
    functions = [callee.scope for callee in callees if isinstance(callee, Function)]
    if name == "state_dict":
        return not functions
    returned = (each.value for function in functions for each in function.returns)
    return bool(functions) and all(_gives_plain_data(project, e, depth - 1) for e in returned)


def _methods_named(project: Project, name: str) -> list[Scope]:
    modules = project.spelling(name, DEFINED_FUNCTION)
    return [
        s for module in modules for s in module.index.scopes if s.name == name and s.owner_class
    ]


def _is_tested_for_state(node: ast.expr) -> bool:
    """Whether it stands in the `else` of `hasattr(node, "state_dict")` or a test for a Module."""
    inner: ast.AST = node
    for owner in ancestors(node):
        match getattr(owner, "test", None):
            case None:
                pass
            case ast.Call(ast.Name("hasattr" | "isinstance"), [subject, kind]):
                otherwise = getattr(owner, "orelse", [])
                is_else = inner is otherwise or (isinstance(otherwise, list) and inner in otherwise)
                if is_else and dotted(subject) == (dotted(node) or ""):
                    return (constant_key(kind) or last_name(kind)) in ("state_dict", "Module")
        inner = owner
    return False


def _is_plain(value: Value) -> bool:
    is_number = isinstance(value, Built) and isinstance(value.node, ast.Constant | ast.BinOp)
    return is_number or is_unknown(value) or is_state_dict(value)


def _items_of(project: Project, container: Value) -> Iterator[tuple[Keys, ast.expr]]:
    """What is put into a container, then and later. One that is merged in has no key."""
    node = origin(container)
    match node:
        case ast.Dict(names, values):
            for name, value in zip(names, values, strict=True):
                yield (constant_key(name),) if name else (), value
        case ast.Tuple(elements) | ast.List(elements):
            is_exact = not any(isinstance(each, ast.Starred) for each in elements)
            yield from (((n if is_exact else None,), each) for n, each in enumerate(elements))
        case ast.ListComp(item) | ast.DictComp(value=item):
            yield (None,), item
        case ast.Call():
            yield from _arguments(node, is_merged=True)
    for use in project.uses.of(node).so_far if node else ():
        owner, method = parent(use.node), method_call_on(use.node)
        if use.inside:
            continue
        if isinstance(owner, ast.Subscript) and isinstance(owner.ctx, ast.Store):
            if owner.value is use.node and (stored := assigned_expression(owner)):
                yield (constant_key(owner.slice),), stored
        elif method and method[0] in ("append", "update"):
            yield from _arguments(method[1], is_merged=is_mapping(container))


def _arguments(call: ast.Call, is_merged: bool) -> Iterator[tuple[Keys, ast.expr]]:
    yield from ((() if is_merged else (None,), each) for each in call.args)
    yield from (((each.arg,) if each.arg else (), each.value) for each in call.keywords)
