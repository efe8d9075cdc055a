"""How a saved object was built: the call, and the statements that set it up."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from fixit_pickle.analysis.flow.values import Frame, Instance, Invocation, Made, Value, origin
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    call_taking,
    contains,
    dotted,
    last_name,
    method_call_on,
    parent,
)
from fixit_pickle.analysis.syntax.scopes import Scope, scope_of

from .history import Change, History, Level, builds_model
from .objects import Decline, cores_of, role_of
from .saves import Entry
from .setup import FLUENT, setup_among, until_saved
from .workings import Given, Workings

_MAX_FACTORIES = 4
# A function that calls one of these does more than build.
_WORK = frozenset({"backward", "step", "load_state_dict", "save", "load"})


@dataclass(eq=False)
class Recipe:
    call: ast.Call
    frame: Frame | None
    # Calls chained to it, then statements after it, that change what a state_dict leaves out.
    chain: list[ast.Call]
    setup: list[ast.stmt]
    # The variable that those statements use.
    variable: ast.expr | None
    workings: Workings
    history: History
    # The changes that building it again would not repeat.
    changes: list[Change]
    # Those of them that may come after a save or a load.
    late_changes: list[Change]


def constructions(project: Project, value: Value) -> list[Invocation]:
    if isinstance(value, Instance):
        return project.attributes.constructions(value)
    return [value.invocation] if isinstance(value, Made) else []


def building_calls(project: Project, made: Invocation) -> Iterator[tuple[ast.Call, Frame | None]]:
    """The construction, then each factory call that hands its result out."""
    call, frame = made.node, made.frame
    for _ in range(_MAX_FACTORIES):
        if not isinstance(call, ast.Call):
            return
        yield call, frame
        if not frame or not frame.invocation or not _is_factory(project, frame.scope, made.node):
            return
        call, frame = frame.invocation.node, frame.invocation.frame


def _is_factory(project: Project, function: Scope, construction: ast.expr) -> bool:
    if function.name == "__init__" or function.yields:
        return False
    if any(last_name(call.func) in _WORK for scope in function.walk() for call in scope.calls):
        return False
    results = [each.value for each in function.returns if each.value]
    found = [core for result in results for core in cores_of(project, result)]
    if any(core.wrappers or not role_of(project, core.value) for core in found):
        return False
    return any(origin(core.value) is construction for core in found)


def recipes_of(
    project: Project, entries: list[Entry], barriers: set[ast.AST], given: Given
) -> list[Recipe]:
    """Ways to build the one object that the entries save, outermost factory first.

    `barriers` holds every statement that leads to a save or a load.
    """
    made = [m for e in entries for core in e.built for m in constructions(project, core.value)]
    if not made:
        raise Decline("nothing in the repository constructs it, so its arguments are unknown")
    chains = [dict(building_calls(project, each)) for each in made]
    shared = [
        (call, frame)
        for call, frame in reversed(chains[0].items())
        if all(call in chain and chain[call] is frame for chain in chains)
    ]
    return [_recipe(project, entries, call, frame, barriers, given) for call, frame in shared]


def _recipe(
    project: Project,
    entries: list[Entry],
    call: ast.Call,
    frame: Frame | None,
    barriers: set[ast.AST],
    given: Given,
) -> Recipe:
    first = Workings(project, given, [])
    first.trace(call, frame)
    history = _history(project, entries, call, frame, first)
    chain, statement = _chain(project, call)
    variable = statement.targets[0] if isinstance(statement, ast.Assign) else None
    changed = [change.node for change in history.changes]
    chain = [each for each in chain if each in changed]
    following: list[ast.stmt] = []
    setup: list[ast.stmt] = []
    if isinstance(statement, ast.stmt) and variable and dotted(variable):
        following = list(until_saved(statement, barriers))
        setup = list(setup_among(project, following, variable, changed))

    def is_given(node: ast.expr) -> bool:
        is_itself = bool(variable) and dotted(node) == dotted(variable or node)
        return (is_itself and any(contains(each, node) for each in setup)) or given(node)

    workings = Workings(project, is_given, setup)
    for part in (call, *(a for link in chain for a in (*link.args, *link.keywords)), *setup):
        workings.trace(part, frame)
    # The setup may add layers of classes that were not in sight before.
    if workings.classes.keys() - first.classes.keys():
        history = _history(project, entries, call, frame, workings)
    builder = _Builder(project, workings, [call, *chain, *setup])
    changes = [change for change in history.changes if not builder.repeats(change.node)]
    early = _Builder(project, workings, [call, *chain, *following])
    late = [change for change in changes if not early.repeats(change.node)]
    return Recipe(call, frame, chain, setup, variable, workings, history, changes, late)


def _history(
    project: Project, entries: list[Entry], call: ast.Call, frame: Frame | None, workings: Workings
) -> History:
    role = entries[0].role
    history = History(project, role, workings.classes)
    history.follow(call, Level.WHOLE)
    for core in (core for entry in entries for core in entry.loaded):
        if isinstance(core.value, Made):
            history.follow(core.value.node, Level.WHOLE)
    built = [core.value for core in cores_of(project, call, frame)]
    for value in built:
        if (inner := origin(value)) and inner is not call:
            history.follow(inner, Level.WHOLE, must_be_complete=False)
    if role is Role.MODEL:
        for part in workings.outer_calls:
            if part is not call and not contains(part, call) and builds_model(project, part):
                history.follow(part, Level.PART)
        own = (project.classes.mro(v.cls.scope) for v in built if isinstance(v, Instance))
        history.follow_methods(cls for lineage in own for cls in lineage)
    return history


def _chain(project: Project, call: ast.Call) -> tuple[list[ast.Call], ast.AST]:
    """The calls in `Net().to(device).half()`, and the node that takes the result."""
    chain, node = [], call
    while True:
        method, wrapper = method_call_on(node), call_taking(node)
        if method and method[0] in FLUENT:
            node = method[1]
            chain.append(node)
        elif wrapper and project.flow.names(wrapper.func) & facts.MODEL_WRAPPERS.keys():
            node = wrapper
        else:
            return chain, parent(node)


class _Builder:
    def __init__(self, project: Project, workings: Workings, regions: list[ast.AST]) -> None:
        self.project, self.workings, self.regions = project, workings, regions
        self._known: dict[Scope, bool] = {}

    def repeats(self, node: ast.AST) -> bool:
        """Whether the node runs only as part of the regions, or never."""
        if any(contains(region, node) for region in self.regions):
            return True
        function = scope_of(node).function
        if not function:
            return False
        if function not in self._known:
            self._known[function] = True
            self._known[function] = self._only_builds(function)
        return self._known[function]

    def _only_builds(self, function: Scope) -> bool:
        project, cls = self.project, function.owner_class
        if function in self.workings.functions:
            if function.name == "__init__" or (not cls and self._returns_object(function)):
                return True
        callers = [site.node for site in project.callers.of(function)]
        if not callers and not cls:
            callers = project.references.of_definition(function)
        if cls and self._may_be_hook(function, cls):
            return False
        if not callers:
            # A method that nothing calls changes nothing, but a script's function may be its entry.
            return cls in self.workings.classes and not project.references.of_definition(function)
        return all(map(self.repeats, callers))

    def _returns_object(self, function: Scope) -> bool:
        results = (each.value for each in function.returns if each.value)
        origins = (origin(c.value) for each in results for c in cores_of(self.project, each))
        return any(made in self.workings.calls for made in origins)

    def _may_be_hook(self, method: Scope, cls: Scope) -> bool:
        if method.name in facts.MEMBERS[Role.MODEL] or method.name.startswith("__"):
            return method.name != "__init__"
        bases = self.project.classes.library_bases(cls)
        return not self.project.callers.of(method) and any(
            not b.startswith("torch.nn") for b in bases
        )
