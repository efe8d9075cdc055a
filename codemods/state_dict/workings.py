"""Everything that building an object runs, and what in it is known only at run time."""

import ast
from collections.abc import Callable, Iterator, Sequence

from fixit_pickle.analysis.flow.values import (
    Class,
    External,
    Frame,
    Function,
    Made,
    RepoModule,
    Value,
    is_unknown,
)
from fixit_pickle.analysis.flow.variables import exported_bindings
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    assigned_expression,
    contains,
    method_call_on,
    parent,
)
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import Scope, module_of, owner_of, scope_of

from .contexts import argument_for
from .objects import cores_of, role_of

_MAX_DEPTH = 12
_MAX_FUNCTIONS = 300

Given = Callable[[ast.expr], bool]
"""Whether an expression stands for an object that the load supplies itself."""


def defining_binding(project: Project, node: ast.expr) -> ast.AST | None:
    """The one binding that a name, or a member of a module or class, stands for."""
    if isinstance(node, ast.Attribute):
        holders = list(project.flow.values(node.value))
        if len(holders) != 1 or project.attributes.stores_named(holders[0], node.attr):
            return None
        return _member_binding(project, holders[0], node.attr)
    if not isinstance(node, ast.Name):
        return None
    if owner_of(node):
        return _through_import(project, bindings_of(node))
    sources = map(project.imports.source_of, reversed(module_of(node).star_imports))
    return next(filter(None, (_member_binding(project, s, node.id) for s in sources)), None)


def _member_binding(project: Project, holder: Value, name: str, depth: int = 0) -> ast.AST | None:
    if isinstance(holder, Class):
        return _through_import(project, project.classes.lookup(holder.scope, name), depth)
    if isinstance(holder, RepoModule) and holder.module:
        return _through_import(project, exported_bindings(holder.module, name), depth)
    return None


def _through_import(project: Project, bindings: list[ast.AST], depth: int = 0) -> ast.AST | None:
    if len(bindings) != 1 or depth > _MAX_DEPTH:
        return None
    binding = bindings[0]
    if isinstance(binding, ast.alias):
        return _member_binding(project, project.imports.source_of(binding), binding.name, depth + 1)
    return binding


def meaning_of(
    project: Project, node: ast.expr, frame: Frame | None
) -> tuple[ast.expr, Frame | None] | None:
    """The expression that a variable was given, if nothing has changed it since."""
    binding = defining_binding(project, node)
    if binding is None or isinstance(binding, DEFINITIONS) or _is_changed(project, binding):
        return None
    if isinstance(binding, ast.arg):
        return argument_for(project, binding, frame)
    value = assigned_expression(binding)
    return (value, frame) if value else None


def _is_changed(project: Project, binding: ast.AST) -> bool:
    """Changes to a model are `History`'s business."""
    if any(role_of(project, value) for value in project.flow.bound(binding)):
        return False
    for use in project.uses.of(binding).in_repository():
        node: ast.AST = use.node
        while not use.inside:
            method, owner = method_call_on(node), parent(node)
            if method and (method[0] in facts.MUTATORS or method[0].endswith("_")):
                return True
            if isinstance(owner, ast.AugAssign) and owner.target is node:
                return True
            if not isinstance(owner, ast.Attribute | ast.Subscript) or owner.value is not node:
                break
            if not isinstance(owner.ctx, ast.Load):
                return True
            node = owner
    return False


def names_code(project: Project, node: ast.expr) -> bool:
    """Whether it is one fixed class, function, module or library name."""
    values = list(project.flow.values(node))
    if len(values) != 1 or is_unknown(values[0]):
        return False
    if isinstance(values[0], External):
        return "(" not in values[0].name and not values[0].name.startswith(facts.RUN_TIME_VALUES)
    return isinstance(values[0], RepoModule) or isinstance(
        defining_binding(project, node), DEFINITIONS
    )


def is_member_of_code(project: Project, node: ast.AST) -> bool:
    """`config.HIDDEN` or `nn.Linear`, as opposed to an attribute of some object."""
    return isinstance(node, ast.Attribute) and names_code(project, node.value)


class Workings:
    def __init__(self, project: Project, given: Given, regions: Sequence[ast.AST]) -> None:
        self.project, self.given, self.regions = project, given, regions
        self.functions: dict[Scope, None] = {}
        self.classes: dict[Scope, None] = {}
        self.calls: dict[ast.Call, None] = {}
        # Calls outside those functions, in the expression or in what its variables were given.
        self.outer_calls: dict[ast.Call, None] = {}
        self.inputs: dict[ast.expr, None] = {}
        # What running it once more would do once more.
        self.effects: list[ast.AST] = []

    def trace(self, node: ast.AST, frame: Frame | None) -> None:
        self.inputs |= dict.fromkeys(self._inputs(node, frame, 0))

    def _inputs(self, node: ast.AST, frame: Frame | None, depth: int) -> Iterator[ast.expr]:
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            if self.given(node) or is_local_to(node, self.regions):
                return
            if isinstance(node, ast.Name) or is_member_of_code(self.project, node):
                yield from self._reference(node, frame, depth)
                return
        if isinstance(node, ast.Call):
            self.outer_calls[node] = None
            if not self._call(node, frame):
                yield node
                return
        for child in ast.iter_child_nodes(node):
            yield from self._inputs(child, frame, depth)

    def _reference(self, node: ast.expr, frame: Frame | None, depth: int) -> Iterator[ast.expr]:
        project = self.project
        if names_code(project, node):
            self._enter(next(iter(project.flow.values(node))))
            return
        meaning = meaning_of(project, node, frame) if depth < _MAX_DEPTH else None
        if not meaning:
            yield node
        elif any(role_of(project, core.value) for core in cores_of(project, node, frame)):
            yield from self._inputs(*meaning, depth + 1)
        else:
            # What a run-time value was worked out from is no part of the construction.
            trial = Workings(project, self.given, self.regions)
            if any(trial._inputs(*meaning, depth + 1)) or trial.inputs or trial.effects:
                yield node
            else:
                yield from self._inputs(*meaning, depth + 1)

    def _call(self, call: ast.Call, frame: Frame | None) -> bool:
        """False if it is a library's, and may give something else each time."""
        self.calls[call] = None
        callees = self.project.flow.values(call.func, frame)
        for callee in callees:
            self._enter(callee)
        return all(facts.is_pure(c.name) for c in callees if isinstance(c, External))

    def _enter(self, code: Value) -> None:
        if isinstance(code, Class):
            for cls in self.project.classes.mro(code.scope):
                self.classes[cls] = None
                if initializer := self.project.classes.method(cls, "__init__"):
                    self._enter(Function(initializer))
        elif isinstance(code, Function) and code.scope not in self.functions:
            if len(self.functions) > _MAX_FUNCTIONS:
                self.effects.append(code.scope.node)
                return
            self.functions[code.scope] = None
            self._run(code.scope)

    def _run(self, function: Scope) -> None:
        project = self.project
        for scope in function.walk():
            self.effects += scope.declared.values()
            self.effects += [call for call in scope.calls if not self._call(call, None)]
            for store in scope.attribute_stores:
                if any(isinstance(h, Class | RepoModule) for h in project.flow.values(store.value)):
                    self.effects.append(store)
        for read in function.free_reads():
            node: ast.expr = read
            while is_member_of_code(project, owner := parent(node)):
                assert isinstance(owner, ast.Attribute)
                node = owner
            if read.id != "__class__":
                outer = dict(self.outer_calls)
                self.inputs |= dict.fromkeys(self._reference(node, None, 1))
                self.outer_calls = outer


def is_local_to(node: ast.expr, regions: Sequence[ast.AST]) -> bool:
    """Whether it is a loop's, a comprehension's or a lambda's own variable."""
    if not isinstance(node, ast.Name):
        return False
    owner = owner_of(node)
    if owner and owner.outer and not isinstance(owner.node, DEFINITIONS):
        return scope_of(node).function is owner or not owner.is_function
    bindings = bindings_of(node)
    return bool(bindings) and all(
        any(isinstance(region, ast.stmt) and contains(region, binding) for region in regions)
        for binding in bindings
    )


def is_device(project: Project, node: ast.expr) -> bool:
    values = project.flow.values(node)
    return bool(values) and all(
        (isinstance(value, Made) and value.name == "torch.device")
        or str(getattr(getattr(value, "node", None), "value", "")).startswith(
            ("cpu", "cuda", "mps")
        )
        for value in values
    )
