"""Each `torch.save`, and the whole objects in what it writes."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from fixit_pickle.analysis.flow.calls import direct_argument
from fixit_pickle.analysis.flow.containers import is_container, is_mapping
from fixit_pickle.analysis.flow.strings import Patterns, patterns
from fixit_pickle.analysis.flow.values import (
    UNKNOWN,
    Built,
    Flow,
    Frame,
    Function,
    Invocation,
    Passing,
    RepoModule,
    Value,
    frame_of,
    is_unknown,
    origin,
)
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.library.checkpoints import (
    FILE_COPIES,
    PLAIN_RESULTS,
    SAVE,
    SAVE_PATH,
    SAVED_OBJECT,
    Role,
)
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    Key,
    ancestors,
    assigned_expression,
    call_taking,
    constant_key,
    dotted,
    last_name,
    method_call_on,
    parent,
)
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import module_of

from .contexts import argument_for, contexts
from .objects import Core, cores, cores_of, is_loaded, is_nothing, is_state_dict, role_of, where
from .paths import Match, best_match
from .unwrapped import is_unwrapped

Keys = tuple[Key, ...]
_MAX_NESTING = 3


@dataclass(eq=False)
class Save:
    """One call of `torch.save`, as one caller of its function reaches it."""

    project: Project
    invocation: Invocation
    entries: list["Entry"] = field(default_factory=list)
    # What else it holds, apart from state_dicts and the containers themselves.
    others: Flow = field(default_factory=dict)

    @cached_property
    def flow(self) -> Flow:
        return self.project.calls.argument(self.invocation, SAVED_OBJECT).flow

    @cached_property
    def patterns(self) -> Patterns:
        return patterns(self.project, self.project.calls.argument(self.invocation, SAVE_PATH).flow)

    @property
    def moment(self) -> tuple[ast.expr, Frame | None]:
        """Its last argument: `torch.save(model.eval(), path)` does things on its way in."""
        return self.invocation.arguments[-1].node, self.invocation.frame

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


@dataclass(eq=False)
class Entry:
    """A whole object in a checkpoint."""

    save: Save
    # Where it lies in the checkpoint; empty if it is all of it.
    keys: Keys
    # The expression that would take `.state_dict()`.
    node: ast.expr
    frame: Frame | None
    role: Role
    built: list[Core]
    # What it may also be: an object that came whole out of a checkpoint.
    loaded: list[Core]
    may_be_none: bool = False
    # The dicts, lists and tuples around it.
    containers: tuple[ast.expr, ...] = ()
    # Why `node` can't simply be rewritten.
    obstacle: str | None = None

    @property
    def prefixes(self) -> set[tuple[str, ...]]:
        return {core.prefix for core in self.built}


def find_saves(project: Project) -> list[Save]:
    saves: dict[object, Save] = {}
    for call in project.callers.of_library(SAVE):
        for frame in contexts(project, call.node):
            invocation = call._replace(frame=frame)
            save = Save(project, invocation)
            if given := _saved_expression(invocation):
                save.entries = list(_entries(project, save, *given, (), ()))
            saves.setdefault((call.node, frame), save)
    if any(save.entries for save in saves.values()):
        _add_copies(project, list(saves.values()))
    return list(saves.values())


def _saved_expression(invocation: Invocation) -> tuple[ast.expr, Frame | None] | None:
    given = direct_argument(invocation, SAVED_OBJECT)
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
    for name in sorted(FILE_COPIES):
        if not project.mentioning(name.partition(".")[0]):
            continue
        for call in project.callers.of_library(name):
            source, copy = (
                patterns(project, project.calls.argument(call, slot).flow)
                for slot in (Slot(0, "src"), Slot(1, "dst"))
            )
            for save in saves:
                is_near = module_of(save.node) is module_of(call.node)
                least = Match.POSSIBLE if is_near else Match.SIMILAR
                if any(best_match(save.patterns, each) >= least for each in source):
                    save.patterns |= copy


def _entries(
    project: Project,
    save: Save,
    node: ast.expr,
    frame: Frame | None,
    keys: Keys,
    around: tuple[ast.expr, ...],
) -> Iterator[Entry]:
    # Most saves end here, without the cost of finding out whose state it is.
    if _gives_plain_data(project, node) or _is_tested_for_state(node):
        return
    # A checkpoint's other items, such as a metric, may take long to trace and come to nothing.
    if keys and all(map(_is_plain, project.flow.quick_values(node).so_far)):
        return
    found = cores_of(project, node, frame)
    if any(core.wrappers for core in found) and is_unwrapped(project, node):
        found = list({core.value: core._replace(wrappers=()) for core in found}.values())
    built = [core for core in found if role_of(project, core.value)]
    if built:
        role = role_of(project, built[0].value)
        assert role
        if not _always_has_role(project, node, role) and (
            given := _sole_source(project, node, frame)
        ):
            yield from _entries(project, save, *given, keys, around)
            return
        loaded = [core for core in found if is_loaded(core.value)]
        entry = Entry(save, keys, node, frame, role, built, loaded, containers=around)
        entry.may_be_none = any(is_nothing(core.value) for core in found)
        if not _always_has_role(project, node, role):
            entry.obstacle = (
                f"what is saved at {where(node)} is chosen at run time, and may be something "
                f"other than a known {role.value}"
            )
        elif None in keys:
            entry.obstacle = "its place in the checkpoint is known only at run time"
        else:
            entry.obstacle = _other_use(project, around, keys)
        yield entry
    elif len(keys) < _MAX_NESTING:
        for core in found:
            container = origin(core.value)
            if is_container(core.value) and isinstance(container, ast.expr):
                for key, item in items_of(project, core.value):
                    inner = frame_of(core.value) or frame
                    yield from _entries(
                        project, save, item, inner, (*keys, key), (*around, container)
                    )
            else:
                save.others[core.value] = core.step


def _gives_plain_data(project: Project, node: ast.expr | None, depth: int = 2) -> bool:
    """`model.state_dict()`, or a call of a function that returns just that."""
    if not isinstance(node, ast.Call):
        return False
    if last_name(node.func) in PLAIN_RESULTS:
        return True
    is_function = depth and isinstance(node.func, ast.Name)
    callees = project.flow.quick_values(node.func).so_far if is_function else {}
    return bool(callees) and all(
        isinstance(callee, Function)
        and callee.scope.returns
        and all(_gives_plain_data(project, each.value, depth - 1) for each in callee.scope.returns)
        for callee in callees
    )


def _is_tested_for_state(node: ast.expr) -> bool:
    """Whether it stands in the `else` of `if hasattr(node, "state_dict")`."""
    inner: ast.AST = node
    for owner in ancestors(node):
        match getattr(owner, "test", None):
            case ast.Call(ast.Name("hasattr"), [subject, ast.Constant("state_dict")]):
                otherwise = getattr(owner, "orelse", [])
                if dotted(subject) == (dotted(node) or "") and (
                    inner is otherwise or (isinstance(otherwise, list) and inner in otherwise)
                ):
                    return True
        inner = owner
    return False


def _is_plain(value: Value) -> bool:
    is_number = isinstance(value, Built) and isinstance(value.node, ast.Constant | ast.BinOp)
    return is_number or is_unknown(value) or is_state_dict(value)


def _always_has_role(project: Project, node: ast.expr, role: Role) -> bool:
    """For every caller of the function around it."""
    return all(
        role_of(project, value) is role
        or is_nothing(value)
        or is_loaded(value)
        # `model = model.Net()` has replaced the module, which could not be saved.
        or isinstance(value, RepoModule)
        or (value == UNKNOWN and _is_unpacked_from_load(project, node))
        for value, _, _ in cores(project, project.flow.values(node))
    )


def _is_unpacked_from_load(project: Project, node: ast.expr, depth: int = 5) -> bool:
    """Whether all that is unknown of a variable comes from `a, b = torch.load(path)`."""
    bindings: list[ast.AST] = []
    if isinstance(node, ast.Name) and depth:
        bindings += bindings_of(node)
    elif isinstance(node, ast.Attribute) and depth:
        bindings += project.references.attribute_stores(node.attr)
        if any(map(is_unknown, project.flow.values(node.value))):
            return False
    for binding in bindings:
        if UNKNOWN not in project.flow.bound(binding):
            continue
        if isinstance(binding, ast.arg):
            given = argument_for(project, binding, None)
            source = given[0] if given else None
        elif isinstance(targets := parent(binding), ast.Tuple | ast.List):
            whole = assigned_expression(targets)
            tuples = [v for v in project.flow.values(whole) if not is_loaded(v)] if whole else None
            if tuples == []:
                continue
            # A helper has unpacked it, and returns the parts.
            returned = origin(tuples[0]) if tuples and len(tuples) == 1 else None
            parts = returned.elts if isinstance(returned, ast.Tuple) else []
            pairs = zip(targets.elts, parts, strict=False)
            source = next((part for target, part in pairs if target is binding), None)
        else:
            source = assigned_expression(binding)
        if not source or not _is_unpacked_from_load(project, source, depth - 1):
            return False
    return bool(bindings)


def _sole_source(
    project: Project, node: ast.expr, frame: Frame | None
) -> tuple[ast.expr, Frame | None] | None:
    """The argument behind a parameter that is only passed on."""
    bindings = bindings_of(node) if isinstance(node, ast.Name) else []
    if len(bindings) != 1 or not isinstance(bindings[0], ast.arg):
        return None
    uses = project.uses.of(bindings[0]).in_repository()
    if all(_is_saved(project, use.node) for use in uses):
        return argument_for(project, bindings[0], frame)
    return None


def _is_saved(project: Project, node: ast.expr) -> bool:
    call = call_taking(node)
    return bool(call and SAVE in project.flow.names(call.func))


def items_of(project: Project, container: Value) -> Iterator[tuple[Key, ast.expr]]:
    """The expressions that are put into a container, when it is made and later."""
    node = origin(container)
    match node:
        case ast.Dict(names, values):
            yield from zip(map(constant_key, names), values, strict=True)
        case ast.Tuple(elements) | ast.List(elements):
            is_exact = not any(isinstance(each, ast.Starred) for each in elements)
            yield from ((n if is_exact else None, each) for n, each in enumerate(elements))
        case ast.ListComp(item) | ast.DictComp(value=item):
            yield None, item
        case ast.Call(args=given, keywords=keywords):
            yield from ((None, each) for each in given)
            yield from ((each.arg, each.value) for each in keywords)
    for use in project.uses.of(node).in_repository() if node else ():
        owner = parent(use.node)
        if use.inside:
            continue
        if isinstance(owner, ast.Subscript) and isinstance(owner.ctx, ast.Store):
            if owner.value is use.node and (value := assigned_expression(owner)):
                yield constant_key(owner.slice), value
        elif (method := method_call_on(use.node)) and method[0] in ("append", "update"):
            yield from ((each.arg, each.value) for each in method[1].keywords)
            for given_whole in method[1].args:
                if is_mapping(container) and isinstance(given_whole, ast.Dict):
                    yield from zip(
                        map(constant_key, given_whole.keys), given_whole.values, strict=True
                    )
                else:
                    yield None, given_whole


def _other_use(project: Project, containers: tuple[ast.expr, ...], keys: Keys) -> str | None:
    """A container that is more than a checkpoint must go on holding the object itself."""
    for container, key in zip(containers, keys, strict=True):
        reach = project.uses.of(container)
        if reach.gap:
            return f"the container at {where(container)} goes where it can't be followed"
        for use in reach.in_repository():
            owner = parent(use.node)
            if isinstance(owner, ast.Subscript):
                other = constant_key(owner.slice) not in (key, None)
                is_harmless = other or isinstance(owner.ctx, ast.Store)
            elif method := method_call_on(use.node):
                is_harmless = method[0] in ("update", "keys")
            else:
                is_harmless = _is_saved(project, use.node) or isinstance(
                    owner, ast.Compare | ast.If
                )
            if not is_harmless:
                return f"the container that holds it is also used at {where(use.node)}"
    return None
