"""Definitions that can't be hoisted as they are. A worker runs the code that makes them again."""

import ast
from dataclasses import dataclass, field

from fixit_pickle.analysis.behaviour.mutations import certain
from fixit_pickle.analysis.flow.values import Instance
from fixit_pickle.analysis.library.boundaries import TO_WORKERS
from fixit_pickle.analysis.library.effects import REPEATABLE, Effect
from fixit_pickle.analysis.processes.holdings import recipe_of
from fixit_pickle.analysis.processes.pickling import Held
from fixit_pickle.analysis.processes.prerequisites import key_read
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    brief,
    call_taking,
    is_docstring,
    last_name,
    parameters,
    parent,
    start,
)
from fixit_pickle.analysis.syntax.scopes import (
    Module,
    Scope,
    is_own_class,
    method_of_self,
    owner_of,
    scope_of,
    where,
)
from fixit_pickle.engine.rule import Unsafe

from .obstacles import (
    BY_HAND,
    check_inspections,
    check_nothing_is_set_on,
    check_partial,
    check_self_contained,
)
from .stability import instability

_REMADE_DECORATORS = {"lru_cache", "cache", "wraps"}


@dataclass
class Remake:
    scope: Scope
    # The variables of the enclosing function that it uses.
    captures: list[str] = field(default_factory=list)
    imports: list[ast.alias] = field(default_factory=list)
    # The enclosing function, if that does nothing but make it.
    factory: Scope | None = None
    # Whether the class is sent itself, and not only its objects.
    is_class_sent: bool = False


def needs_remaking(scope: Scope) -> bool:
    """A class whose base is chosen at run time, or a function under a cache or `wraps`."""
    if not scope.is_local or scope.owner_class:
        return False
    if isinstance(scope.node, ast.ClassDef):
        names = (n for base in scope.node.bases for n in ast.walk(base) if isinstance(n, ast.Name))
        return any(
            not isinstance(binding, ast.alias | ast.ClassDef)
            for name in names
            if (owner := owner_of(name)) and owner.outer
            for binding in owner.bindings[name.id]
        )
    return bool(scope.decorators) and scope.decorators <= _REMADE_DECORATORS


def require_importable(module: Module) -> None:
    if module.source.is_notebook:
        raise Unsafe("Move the code that makes it into a .py module, and run this again.")


def plan_remake(project: Project, scope: Scope) -> Remake:
    require_importable(scope.module)
    check_self_contained(scope)
    check_nothing_is_set_on(project, scope)
    for effect, cause in project.effects.of(scope.node).items():
        if effect is not Effect.WORKS:
            raise Unsafe(f"Each worker would run `{brief(cause)}` ({where(cause)}). {BY_HAND}")
    remake, inside = Remake(scope), list(scope.walk())
    reads = (node for node in ast.walk(scope.node) if isinstance(node, ast.Name))
    for read in sorted(reads, key=start):
        owner, name = owner_of(read), read.id
        if not owner or not owner.outer or owner in inside or name in remake.captures:
            continue
        only, *others = owner.bindings[name]
        if isinstance(only, ast.alias) and not others:
            remake.imports += [only] * (only not in remake.imports)
        elif only is not scope.node or others:
            if problem := instability(project, scope, name, owner):
                raise Unsafe(f"It captures `{name}`, which {problem}. {BY_HAND}")
            remake.captures.append(name)
    _check_definition_reads(project, scope, remake.captures)
    if scope.is_class:
        _check_class(project, scope)
        sent = project.pickling.of(scope.node)
        remake.is_class_sent = any(each.held is not Held.CLASS for each in sent)
        # A subclass is made again from it.
        remake.is_class_sent |= bool(project.classes.subclasses(scope))
        remake.factory = _factory_of(scope)
    else:
        check_inspections(project, scope, keeps_attributes=True)
        check_partial(project, scope, remake.captures, {})
        _check_cache(project, scope)
    return remake


def _check_definition_reads(project: Project, scope: Scope, captures: list[str]) -> None:
    """A worker runs the definition on a later copy of what it read, which may be half made."""
    sent = (each.value for p in project.pickling.of(scope.node) for each in p.lineage())
    holders = {each.cls.scope for each in sent if isinstance(each, Instance)}
    for read in ast.walk(scope.node):
        if not isinstance(read, ast.Name) or read.id not in captures:
            continue
        if scope_of(read).function is not scope_of(scope.node).function:
            continue
        method, stores = method_of_self(read), scope_of(scope.node).attribute_stores
        is_recast = any(s.attr == "__class__" and last_name(s.value) == read.id for s in stores)
        if is_recast or (method and method.owner_class in holders):
            raise Unsafe(f"Its definition reads `{read.id}`, which a worker gets later. {BY_HAND}")
        if (key := key_read(read)) is not None:
            if change := project.mutations.later_change(read, scope.node, (key,), only_stores=True):
                raise Unsafe(f"{where(change)} changes what its definition has read. {BY_HAND}")


def _check_class(project: Project, cls: Scope) -> None:
    if recipe_of(cls):
        raise Unsafe(f"One of its members is pickled by name. {BY_HAND}")
    members = (each for member in cls.children for each in project.pickling.of(member.node))
    if loose := next((e for e in members if not getattr(e.value, "receiver", None)), None):
        raise Unsafe(f"{where(loose.shipment.node)} needs one of its members by name. {BY_HAND}")
    check_may_be_made_again(project, cls.node, "Define a module-level class for each choice.")
    for method in (each for base in project.classes.mro(cls) for each in base.children):
        if "classmethod" in method.decorators and project.callers.of(method):
            if store := next((s for s in method.attribute_stores if is_own_class(s.value)), None):
                raise Unsafe(f"{where(store)} changes the class after it is made. {BY_HAND}")
    for name, bindings in cls.bindings.items():
        if isinstance(bindings[0], ast.Name) and name not in project.classes.self_stores(cls):
            reads = project.references.member_reads(cls, name)
            changes = [c for read in reads for c in certain(project.mutations.of_value(read))]
            changes += project.mutations.of_attribute(cls, name).in_repository()
            if change := next((each for each in changes if _may_be_of_class(each.node)), None):
                raise Unsafe(
                    f"{where(change.node)} changes `{name}`, which a class that is made again "
                    "would not have. Keep that on the object."
                )


def check_may_be_made_again(project: Project, maker: ast.AST, advice: str) -> None:
    """A class that is made again is another class, which a file or a global would tell apart."""
    for shipment in (each.shipment for each in project.pickling.of(maker)):
        if shipment.kind not in TO_WORKERS:
            raise Unsafe(f"{where(shipment.node)} needs the class by name. {advice}")
    for use in project.uses.of(maker).in_read_code():
        node, test = use.node, last_name(getattr(call_taking(use.node), "func", use.node))
        is_test = test in ("isinstance", "issubclass") or _is_key_or_test(node)
        if is_test and isinstance(node, ast.Name) and not getattr(owner_of(node), "outer", None):
            raise Unsafe(f"{where(node)} tests for it, and would not know a copy. {advice}")


def _is_key_or_test(node: ast.expr) -> bool:
    owner = parent(node)
    is_key = node in getattr(owner, "keys", ()) or getattr(owner, "slice", None) is node
    return is_key or isinstance(owner, ast.Compare | ast.ExceptHandler)


def _may_be_of_class(change: ast.AST) -> bool:
    """`thing.name = value`, for a lower-case `thing` other than `cls`, sets it on an object."""
    if not isinstance(change, ast.Attribute):
        return True
    return (
        last_name(change.value) in ("cls", "__class__", "") or last_name(change.value)[0].isupper()
    )


def _factory_of(cls: Scope) -> Scope | None:
    function = scope_of(cls.node)
    node = function.node
    if not isinstance(node, ast.FunctionDef) or not isinstance(parent(node), ast.Module):
        return None
    if function.decorators - {"lru_cache", "cache"} or len(parameters(node)) > len(node.args.args):
        return None
    if function.name in function.bindings or function.module.scope.bindings[node.name] != [node]:
        return None
    match [each for each in node.body if not is_docstring(each)]:
        case [first, ast.Return(ast.Name(name))] if first is cls.node and name == cls.name:
            return function
    return None


def _check_cache(project: Project, function: Scope) -> None:
    """A forked worker has the parent's results, and this one starts with none."""
    if function.decorators == {"wraps"}:
        return
    effects = project.effects.of(function)
    cause = next((cause for effect, cause in effects.items() if effect not in REPEATABLE), None)
    changes = (c for read in function.captured_reads() for c in project.mutations.at(read))
    draws = (c.node for c in changes if c.is_certain and isinstance(c.node, ast.Call))
    cause = cause or next((each for each in draws if type(parent(each)) is not ast.Expr), None)
    sites = (site for site in project.callers.of(function) if not site.is_remote)
    if cause and not all(project.worker_only.only_in_workers(site.node) for site in sites):
        raise Unsafe(
            f"Workers would lack the results that the parent has cached, and `{brief(cause)}` "
            f"({where(cause)}) may give others. Keep them in a dict on the dataset."
        )
