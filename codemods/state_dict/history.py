"""What happens to an object once it is built, apart from what its state_dict records."""

import ast
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from fixit_pickle.analysis.flow.values import Function, Instance, Made, origin
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    assigned_expression,
    brief,
    call_of,
    call_taking,
    constant_key,
    last_name,
    parent,
    positional_parameters,
)
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self

from .objects import cores_of, library_names, role_of, where
from .shapes import keeps_shape


class Loss(Enum):
    ATTRIBUTE = "`{}` is set after construction ({}), which a state_dict doesn't record"
    LAYERS = "`{}` changes the object after construction ({}), which a state_dict doesn't record"
    FROZEN = "`{}` freezes or thaws parameters ({}), which a state_dict doesn't record"
    DTYPE = "`{}` changes the dtype ({}), and load_state_dict would cast the weights back"
    DEVICE = "`{}` puts a part on a device of its own ({}), which a state_dict doesn't restore"
    HANDED = "it is handed to `{}` ({}), which may change more than its weights"
    LOST = "`{}` ({}) goes where its changes can't be followed"


class Change(NamedTuple):
    node: ast.expr
    loss: Loss

    def __str__(self) -> str:
        node = self.node
        shown = node.func if isinstance(node, ast.Call) and self.loss is Loss.HANDED else node
        return self.loss.value.format(brief(shown), where(node))


class Level(Enum):
    WHOLE = "the object itself"
    OWNER = "a model that holds it"
    PART = "a layer or a plain attribute of it"
    STATE = "something that its state_dict holds"


class History:
    def __init__(self, project: Project, role: Role, classes: Iterable[Scope]) -> None:
        self.project, self.role = project, role
        self.classes = list(classes)
        self.changes: dict[Change, None] = {}
        # Each `.train()` and `.eval()`, and whether it is called on the whole.
        self.switches: dict[ast.Call, bool] = {}
        self.moves: list[ast.Call] = []
        self.is_copied = self.reads_mode = False
        self._state_names = state_names(self.classes)
        self._seen: set[tuple[ast.AST, Level]] = set()

    def follow_methods(self, own: Iterable[Scope]) -> None:
        """What the classes do to `self`. Those that are not `own` are its parts."""
        wholes = set(own)
        for cls in self.classes:
            for method in cls.children:
                if method.receiver_parameter and "classmethod" not in method.decorators:
                    level = Level.WHOLE if cls in wholes else Level.PART
                    self.follow(method.receiver_parameter, level, must_be_complete=False)

    def follow(
        self, start: ast.AST, level: Level, depth: int = 0, must_be_complete: bool = True
    ) -> None:
        if (start, level) in self._seen:
            return
        self._seen.add((start, level))
        reach = self.project.uses.of(start)
        if must_be_complete and not depth and reach.gap and isinstance(start, ast.expr):
            self._lose(start, Loss.LOST)
        for use in reach.in_repository():
            if not use.inside:
                self._use(use.node, level, depth + 1)
            elif (call := call_taking(use.node)) and self._is_model_maker(call):
                self.follow(call, Level.OWNER, depth + 1)
        if level is Level.WHOLE:
            self._follow_owners(
                [use.node for use in reach.in_repository() if not use.inside], depth + 1
            )

    def _follow_owners(self, nodes: list[ast.expr], depth: int) -> None:
        """`gan.half()` also reaches `gan.generator`."""
        project = self.project
        for node in nodes:
            if not isinstance(node, ast.Attribute) or node.attr in facts.MODEL_WRAPPERS.values():
                continue
            for holder in project.flow.values(node.value):
                if isinstance(holder, Instance) and role_of(project, holder) is Role.MODEL:
                    for made in project.attributes.constructions(holder):
                        self.follow(made.node, Level.OWNER, depth)

    def _lose(self, node: ast.expr, loss: Loss) -> None:
        self.changes[Change(node, loss)] = None

    def _use(self, node: ast.expr, level: Level, depth: int) -> None:
        match parent(node):
            case ast.Attribute() as attribute:
                self._member(attribute, level, depth)
            case ast.Subscript(value, ctx=ctx) as item if value is node:
                if level is Level.OWNER:
                    return
                if isinstance(ctx, ast.Load):
                    self.follow(item, Level.STATE if level is Level.STATE else Level.PART, depth)
                elif level is not Level.STATE:
                    self._lose(item, Loss.ATTRIBUTE)
            case ast.For(target, source) | ast.comprehension(target, source) if source is node:
                for name in ast.walk(target):
                    if isinstance(name, ast.Name):
                        self.follow(
                            name, Level.STATE if level is Level.STATE else Level.PART, depth
                        )
            case ast.AugAssign(target) if target is node and level is Level.PART:
                found = self.project.flow.values(node)
                if any(isinstance(v, Made) and v.name.startswith("torch.") for v in found):
                    self._lose(node, Loss.ATTRIBUTE)
            case _ if call := call_taking(node):
                self._handed(node, call, level, depth)

    def _member(self, attribute: ast.Attribute, level: Level, depth: int) -> None:
        name = attribute.attr
        is_state = level is Level.STATE or self._is_state(name)
        if not isinstance(attribute.ctx, ast.Load):
            self._store(attribute, level, is_state)
        elif call := call_of(attribute):
            self._method(name, call, level, depth)
        elif name in facts.MODEL_WRAPPERS.values() and level in (Level.WHOLE, Level.OWNER):
            self.follow(attribute, level, depth)
        elif name == "training":
            self.reads_mode = True
        elif level is not Level.OWNER:
            self.follow(attribute, Level.STATE if is_state else Level.PART, depth)

    def _is_state(self, name: str) -> bool:
        if self.role is Role.OPTIMIZER:
            return name in ("param_groups", "state")
        if self.role is Role.EMA:
            return name in facts.EMA_FIELDS
        if self.role is not Role.MODEL:
            return name != "optimizer"
        if name in self._state_names:
            return True
        is_plain = any(name in self.project.classes.self_stores(cls) for cls in self.classes)
        return name.startswith(facts.STATE_PREFIXES) and not is_plain

    def _store(self, store: ast.Attribute, level: Level, is_state: bool) -> None:
        value = assigned_expression(store)
        if store.attr == "requires_grad":
            self._lose(store, Loss.FROZEN)
        elif level is Level.OWNER or store.attr == "grad":
            return
        elif store.attr == "data" and level is Level.STATE:
            if (
                isinstance(value, ast.Call)
                and self._casts(value)
                and last_name(value.func) != "float"
            ):
                self._lose(store, Loss.DTYPE)
            elif value and not keeps_shape(self.project, store.value, value):
                self._lose(store, Loss.LAYERS)
        elif self.role is not Role.MODEL:
            if not is_state:
                self._lose(store, Loss.ATTRIBUTE)
        elif not is_state or not self._keeps_its_place(store):
            self._lose(store, Loss.ATTRIBUTE)

    def _keeps_its_place(self, store: ast.Attribute) -> bool:
        """A running statistic keeps its shape; anything else assigned may be tied or resized."""
        value = assigned_expression(store)
        if value is None:
            return isinstance(parent(store), ast.AugAssign)
        words = set(map(last_name, ast.walk(value)))
        is_update = store.attr in words and words.isdisjoint(facts.RESHAPING)
        return is_update and self._state_names.get(store.attr, False)

    def _method(self, name: str, call: ast.Call, level: Level, depth: int) -> None:
        is_whole = level in (Level.WHOLE, Level.OWNER)
        # On a tensor these give a copy, which a statement of its own would throw away.
        acts = is_whole or isinstance(parent(call), ast.Expr)
        if name == "requires_grad_":
            self._lose(call, Loss.FROZEN)
        elif name in ("resize_", "set_") and self.role is Role.MODEL:
            self._lose(call, Loss.LAYERS)
        elif level is Level.STATE or (self.role is not Role.MODEL and name not in facts.MUTATORS):
            return
        elif name in facts.MODES:
            self.switches[call] = self.switches.get(call, True) and level is Level.WHOLE
        elif self._casts(call):
            if acts:
                self._lose(call, Loss.DTYPE)
        elif name in facts.MOVES:
            if is_whole:
                self.moves.append(call)
            elif acts:
                self._lose(call, Loss.DEVICE)
        elif name in facts.PARAMETER_ITERATORS:
            self.follow(call, Level.STATE, depth)
        elif name in facts.LAYER_ITERATORS:
            self.follow(call, Level.PART, depth)
        elif name == "apply" and call.args:
            self._applied(call.args[0], depth)
        elif level is not Level.OWNER and self.role in (Role.MODEL, Role.OPTIMIZER):
            in_place = name.endswith("_") and not name.endswith("__")
            if (name in facts.MUTATORS or in_place) and not self._is_repo_method(call):
                self._lose(call, Loss.LAYERS)

    def _is_repo_method(self, call: ast.Call) -> bool:
        callees = self.project.flow.values(call.func)
        return bool(callees) and all(isinstance(callee, Function) for callee in callees)

    def _applied(self, function: ast.expr, depth: int) -> None:
        for callee in self.project.flow.values(function):
            for target in self.project.calls.targets(callee):
                if not target:
                    self._lose(function, Loss.LAYERS)
                    continue
                for parameter in positional_parameters(target[0].definition)[target[1] :][:1]:
                    self.follow(parameter, Level.PART, depth)

    def _casts(self, call: ast.Call) -> bool:
        name = last_name(call.func)
        if name != "to":
            return name in facts.CASTS and (name != "type" or bool(call.args))
        return any(each.arg == "dtype" for each in call.keywords) or any(
            "dtype" in last_name(given).lower()
            or any(n.rpartition(".")[2] in facts.DTYPES for n in self.project.flow.names(given))
            for given in call.args
        )

    def _is_model_maker(self, call: ast.Call) -> bool:
        return Role.MODEL in map(facts.role_of_library, self.project.flow.names(call.func))

    def _handed(self, node: ast.expr, call: ast.Call, level: Level, depth: int) -> None:
        names = library_names(self.project, call)
        if "builtins.getattr" in names and level is Level.WHOLE and call_of(call):
            self._lose(call, Loss.HANDED)
        elif names & facts.PASS_ITEMS:
            self.follow(call, Level.STATE if level is Level.STATE else Level.PART, depth)
        elif level is Level.STATE or last_name(call.func) in ("super", "__init__"):
            return
        elif any(name.startswith((*facts.SURGERY, "torch.nn.init.")) for name in names):
            self._lose(call, Loss.LAYERS)
        elif level is Level.PART or self.role is not Role.MODEL:
            return
        elif names & facts.MODEL_WRAPPERS.keys():
            self.follow(call, level, depth)
        elif names & {"copy.deepcopy", "copy.copy"}:
            self.is_copied = True
        elif self._is_model_maker(call):
            self.follow(call, Level.OWNER, depth)
        elif level is Level.WHOLE and not _only_looks(names, call):
            if not (method_of_self(node) and last_name(call.func) in facts.MEMBERS[Role.MODEL]):
                self._lose(call, Loss.HANDED)


def _only_looks(names: set[str], call: ast.Call) -> bool:
    return bool(names & facts.ONLOOKERS) or f"?.{last_name(call.func)}" in facts.ONLOOKERS


def state_names(classes: Iterable[Scope]) -> dict[str, bool]:
    """The parameters and saved buffers that classes declare, and whether each is a buffer."""
    names = {}
    for scope in (scope for cls in classes for scope in cls.walk()):
        for call in scope.calls:
            maker, owner = last_name(call.func), parent(call)
            if maker not in facts.STATE_MAKERS or not is_persistent(call):
                continue
            if maker.startswith("register_") and call.args:
                names[str(constant_key(call.args[0]))] = maker == "register_buffer"
            elif maker in ("Parameter", "Buffer") and isinstance(owner, ast.Assign):
                names[last_name(owner.targets[0])] = maker == "Buffer"
    return names


def is_persistent(call: ast.Call) -> bool:
    flags = [each.value for each in call.keywords if each.arg == "persistent"]
    flags += call.args[2:3] if last_name(call.func) == "register_buffer" else []
    return all(isinstance(flag, ast.Constant) and flag.value for flag in flags)


def builds_model(project: Project, call: ast.Call) -> bool:
    found = (core.value for core in cores_of(project, call))
    return any(
        isinstance(value, Instance | Made) and origin(value) and role_of(project, value)
        for value in found
    )
