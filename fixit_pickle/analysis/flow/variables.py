"""What may this expression hold? Backward value flow through names and assignments."""

from __future__ import annotations

import ast
from typing import Any

from ..library.objects import RETURNS_RECEIVER
from ..syntax.nodes import (
    DEFINITIONS,
    ancestors,
    constant_key,
    is_none,
    last_name,
    parent,
    under_main_guard,
)
from ..syntax.reaching import bindings_of, surviving
from ..syntax.scopes import BUILTINS, Module, inner_scope, module_of, owner_of, scope_of
from .gaps import Answer, watched
from .memo import Part, query
from .values import (
    LOST,
    NOTHING,
    Built,
    Class,
    External,
    Flow,
    Frame,
    Function,
    Instance,
    RepoModule,
    is_unknown,
    merge,
    origin,
)

_QUICK_STEPS = 300
_LEAVE_CALLS_ALONE = {"__copy__", "__deepcopy__", "__doc__", "__getattr__", "__get__"}
# Any other expression makes a value of its own.
_FOLLOWED = frozenset(
    {ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Lambda}
    | {ast.IfExp, ast.BoolOp, ast.NamedExpr, ast.Await}
)


class ValueFlow(Part):
    def values(self, node: ast.expr, frame: Frame | None = None) -> Flow:
        """A frame of some other function is ignored, so passing one on is always safe."""
        kind = type(node)
        if kind is ast.Constant:
            return {Built(node): None}
        frame = frame and _frame_for(node, frame)
        if kind not in _FOLLOWED:
            return {Built(node, frame): None}
        if type(node) is ast.Name and (owner := owner_of(node)):
            bindings = owner.bindings[node.id]
            # Most names: a question of their own would only repeat the binding's answer.
            if len(bindings) == 1 and (owner.outer or not owner.module.star_imports):
                return self.bound(bindings[0], frame)
        return self._values(node, frame)

    def quick_values(self, node: ast.expr) -> Answer[Flow]:
        """For sifting many candidates: gives up early, and then includes the unknown."""
        return watched(lambda: self._quick_values(node))

    @query(NOTHING, LOST)
    def _quick_values(self, node: ast.expr) -> Flow:
        answer = watched(lambda: self.memo.within(_QUICK_STEPS, lambda: self.values(node)))
        return answer.everywhere() | LOST if answer.gap else answer.so_far

    def names(self, node: ast.expr) -> set[str]:
        """The library things that an expression may mean."""
        return {value.name for value in self.values(node) if isinstance(value, External)}

    @query(NOTHING, LOST)
    def _values(self, node: Any, frame: Frame | None) -> Flow:
        project, kind = self.project, type(node)
        if kind is ast.Attribute:
            return project.attributes.read(node, frame)
        if kind is ast.Name:
            return self._variable(node, frame)
        if kind is ast.Call:
            return project.calls.result(node, frame)
        if kind is ast.Subscript:
            return project.containers.subscript(node, frame)
        if kind is ast.Lambda:
            return {Function(inner_scope(node), frame): None}
        if kind is ast.IfExp:
            return merge(self.values(branch, frame) for branch in (node.body, node.orelse))
        if kind is ast.BoolOp:
            return merge(self.values(operand, frame) for operand in node.values)
        return self.values(node.value, frame)

    def _variable(self, name: ast.Name, frame: Frame | None) -> Flow:
        owner = owner_of(name)
        starred = NOTHING
        if not owner or not owner.outer:
            starred = self._star_imported(module_of(name), name.id)
        if owner:
            return merge(self.bound(b, frame) for b in bindings_of(name)) or starred
        if name.id in BUILTINS:
            return starred or {External(f"builtins.{name.id}"): None}
        return starred or self._from_library_star(module_of(name), name.id) or LOST

    def bound(self, binding: ast.AST, frame: Frame | None = None) -> Flow:
        """What a binding, or any assignment target, receives."""
        owner = parent(binding)
        if type(owner) is ast.Assign and type(owner.value) is not ast.Name:
            return self.values(owner.value, frame)
        return self._bound(binding, frame and _frame_for(binding, frame))

    @query(NOTHING, LOST)
    def _bound(self, node: ast.AST, frame: Frame | None) -> Flow:
        if isinstance(node, ast.arg):
            return self.project.calls.parameter(node, frame)
        if isinstance(node, ast.ClassDef) and _is_plain_partial(node):
            return self.values(node.bases[0])
        if isinstance(node, DEFINITIONS):
            kind = Class if isinstance(node, ast.ClassDef) else Function
            return {kind(inner_scope(node), frame): None}
        if isinstance(node, ast.alias):
            return self._imported(node)
        if isinstance(getattr(node, "ctx", None), ast.Del):
            return NOTHING
        return self._assigned(node, frame) if isinstance(node, ast.expr) else LOST

    def _assigned(self, target: ast.expr, frame: Frame | None) -> Flow:
        owner, containers = parent(target), self.project.containers
        if isinstance(owner, ast.Assign | ast.AnnAssign | ast.NamedExpr):
            return self.values(owner.value, frame) if owner.value else NOTHING
        if isinstance(owner, ast.AugAssign):
            before = self.values(target, frame) if isinstance(target, ast.Name) else NOTHING
            kept = {v: step for v, step in before.items() if not _is_constant(v)}
            if isinstance(target, ast.Attribute) and isinstance(owner.value, ast.List):
                # It stands for the list that has taken in its items.
                kept[Built(owner.value, frame)] = None
            return merge([kept, {Built(target, frame): None}])
        if isinstance(owner, ast.Tuple | ast.List):
            position = owner.elts.index(target)
            shifted = any(isinstance(each, ast.Starred) for each in owner.elts[: position + 1])
            return containers.item(self.bound(owner, frame), None if shifted else position)
        if isinstance(owner, ast.For | ast.AsyncFor | ast.comprehension):
            return containers.iterate(self.values(owner.iter, frame))
        if isinstance(owner, ast.withitem):
            return self.values(owner.context_expr, frame)
        return LOST

    def _imported(self, alias: ast.alias) -> Flow:
        imports = self.project.imports
        source = imports.source_of(alias)
        if self.project.tree.unread and not (isinstance(source, RepoModule) and source.module):
            home = getattr(parent(alias), "module", None)
            for name in filter(None, (home, f"{home}.{alias.name}" if home else alias.name)):
                if not imports.is_library(name.partition(".")[0]):
                    self.project.unread.check_source(name, alias)
        if isinstance(parent(alias), ast.ImportFrom):
            return self.project.attributes.of(source, alias.name) or LOST
        if alias.asname or "." not in alias.name:
            return {source: None}
        if isinstance(source, External):
            return {External(self.project.library.canonical(alias.name.partition(".")[0])): None}
        top = source.stem.split("/")[: -alias.name.count(".")]
        return {imports.submodule(RepoModule("", None), "/".join(top)) or source: None}

    @query(NOTHING, LOST)
    def exported(self, module: Module, name: str) -> Flow:
        """What `from module import name` gives."""
        bindings = exported_bindings(module, name)
        if bindings:
            return merge(self.bound(binding) for binding in bindings)
        return self._star_imported(module, name)

    def _star_imported(self, module: Module, name: str) -> Flow:
        found = NOTHING
        for source in map(self.project.imports.source_of, reversed(module.star_imports)):
            if isinstance(source, RepoModule) and not _is_only_for_script(source.module, name):
                found = merge([found, self.project.attributes.of(source, name)])
                # A file that only imports the name back from this one comes up with the unknown.
                if not all(map(is_unknown, found)):
                    break
        return found

    def _from_library_star(self, module: Module, name: str) -> Flow:
        """Also through the files of the repository that it takes every name from."""
        modules, flows = [module], []
        for each in modules:
            for source in map(self.project.imports.source_of, each.star_imports):
                if isinstance(source, External):
                    flows.append(self.project.attributes.of(source, name))
                elif source.module and source.module not in modules:
                    modules.append(source.module)
        return merge(flows)

    def key(self, node: ast.expr, frame: Frame | None) -> list[int | str] | None:
        """The constants that an index or attribute name may be; None if it may be any."""
        keys = []
        for value in self.values(node, frame):
            key = constant_key(value.node) if isinstance(value, Built) else None
            if key is None:
                return None
            keys.append(key)
        return keys or None

    def is_skipped(self, node: ast.AST, frame: Frame | None) -> bool:
        """Whether it stands in a branch that this call does not take, as its argument is None."""
        if not frame or not frame.invocation or frame.scope is not scope_of(node).function:
            return False
        for owner in ancestors(node):
            if isinstance(owner, ast.If) and node is not owner.test:
                if self._is_settled(owner.test, node in owner.orelse, frame):
                    return True
            node = owner
        return False

    def _is_settled(self, test: ast.expr, outcome: bool, frame: Frame) -> bool:
        """Whether an argument of None gives a test this outcome."""
        match test:
            case ast.Compare(
                ast.Name() as name, [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]
            ):
                values = self.values(name, frame) if isinstance(op, ast.Is) == outcome else NOTHING
                return bool(values) and all(is_none(origin(value)) for value in values)
            case ast.BoolOp(op, parts) if isinstance(op, ast.Or) == outcome:
                return any(self._is_settled(part, outcome, frame) for part in parts)
        return False

    def is_fluent(self, receiver: object, method: str) -> bool:
        """Whether `receiver.method()` gives the receiver back, as `model.cuda()` does."""
        if method not in RETURNS_RECEIVER or isinstance(receiver, RepoModule | External | Class):
            return False
        if isinstance(receiver, Instance):
            return not self.project.classes.lookup(receiver.cls.scope, method)
        name = getattr(receiver, "name", "")
        return method != "apply" or not ("Pool" in name or name.startswith("cv2."))


def exported_bindings(module: Module, name: str) -> list[ast.AST]:
    """The bindings of a global that an importer may see."""
    top = module.scope
    bindings = top.bindings.get(name, [])
    if len(bindings) < 2:
        return bindings
    own = [b for b in bindings if scope_of(b) is top and not under_main_guard(b)]
    return surviving(own, top) + [b for b in bindings if scope_of(b) is not top] or bindings


def _is_only_for_script(module: Module | None, name: str) -> bool:
    bindings = module.scope.bindings.get(name, ()) if module else ()
    return bool(bindings) and all(map(under_main_guard, bindings))


def _frame_for(node: ast.AST, frame: Frame | None) -> Frame | None:
    function = node.scope.function  # type: ignore[attr-defined]
    while frame and frame.scope is not function:
        frame = frame.closure
    return frame


def _is_plain_partial(cls: ast.ClassDef) -> bool:
    """A subclass that is made and called as a partial is, and that workers can import."""
    if len(cls.bases) != 1 or "partial" not in last_name(cls.bases[0]).lower():
        return False
    members = inner_scope(cls).bindings.keys()
    is_importable = isinstance(parent(cls), ast.Module) and not module_of(cls).source.is_notebook
    return is_importable and bool(members) and members <= _LEAVE_CALLS_ALONE


def _is_constant(value: object) -> bool:
    return isinstance(value, Built) and isinstance(value.node, ast.Constant)
