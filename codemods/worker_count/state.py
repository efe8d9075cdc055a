"""What a loader's code keeps from one sample to the next. Each worker has a copy of its own."""

import ast
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from fixit_pickle.analysis.behaviour.mutations import Mutation, certain
from fixit_pickle.analysis.behaviour.order import precedes
from fixit_pickle.analysis.flow.containers import is_container
from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.references import may_name_module
from fixit_pickle.analysis.flow.values import Instance, Value, constants, origin
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.library.effects import Effect
from fixit_pickle.analysis.processes.crossings import Crossing
from fixit_pickle.analysis.processes.reachable import Reachable
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    ancestors,
    assigned_expression,
    call_taking,
    constant_key,
    contains,
    end,
    is_none,
    last_name,
    member_of,
    parent,
    root_name,
    start,
    statement_of,
)
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, owner_of, scope_of

# These run in the parent, or not for a sample.
_NOT_PER_SAMPLE = frozenset(
    "__init__ __post_init__ __len__ __repr__ __str__ __del__ __getstate__ __setstate__ __setattr__ "
    "__setitem__ __delitem__ __enter__ __exit__".split()
)
_READS_ON = ("read", "readline", "readlines")


class Kept(NamedTuple):
    node: ast.AST
    # It changes one sample in place: workers forget that after each epoch, and the parent doesn't.
    is_of_sample: bool


def kept_state(
    project: Project, code: Reachable, held: list[Scope], is_wary: bool
) -> Iterator[Kept]:
    """`held` are the classes whose objects exist before the workers do.

    If `is_wary`, a cache counts too, as the parent may read it or its order may matter.
    """
    family = {each for cls in held for each in project.classes.mro(cls)}
    methods = [
        f for f in code.functions if f.owner_class in family and f.name not in _NOT_PER_SAMPLE
    ]
    methods = [each for each in methods if not _is_only_set_up(project, each, code)]
    # One at a time: the first that matters often settles the question.
    for change in _changes(project, code, methods):
        is_cache = is_wary and change.is_certain and _is_made_on_demand(change.node)
        if is_cache or _matters(project, change.node, change.is_certain, methods):
            yield Kept(change.node, _is_of_sample(change))


def _changes(project: Project, code: Reachable, methods: list[Scope]) -> Iterator[Mutation]:
    for method in methods:
        yield from project.mutations.of_self(method)
    for module, name in code.globals:
        found = project.mutations.of_global(module, name).in_read_code()
        yield from (change for change in found if scope_of(change.node) in code.functions)


def _is_only_set_up(project: Project, method: Scope, code: Reachable) -> bool:
    """Whether only the parent calls it, such as from `__len__`."""
    sites = watched(lambda: project.callers.of(method)).so_far
    around = [scope_of(site.node).function for site in sites if not site.is_indirect]
    return (
        0 < len(around) == len(sites)
        and all(not f or f not in code.functions or f.name in _NOT_PER_SAMPLE for f in around)
        and not project.call_graph.callers(method).gap
    )


def _matters(project: Project, node: ast.AST, is_certain: bool, methods: list[Scope]) -> bool:
    if isinstance(node, ast.Call):
        return _call_matters(project, node, is_certain)
    if isinstance(parent(node), ast.AugAssign):
        return True
    if not is_certain or isinstance(node, (ast.alias, *DEFINITIONS)):
        return False
    if _is_made_on_demand(node):
        # A cache of random results holds them for as long as its process lives.
        return isinstance(node, ast.Subscript) and _draws(project, node)
    return not _is_scratch(project, node, methods)


def _call_matters(project: Project, call: ast.Call, is_certain: bool) -> bool:
    name, receiver = last_name(call.func), getattr(call.func, "value", None)
    if any(map(project.calls.target_of, project.flow.values(call.func))):
        # The repository's own methods are looked at by themselves.
        return False
    if not is_certain:
        # With nothing to go by, a library's object can only answer from its state.
        is_own = isinstance(receiver, ast.Attribute) and method_of_self(receiver.value)
        return bool(is_own) and not (call.args or call.keywords)
    if name in _READS_ON:
        seeks = [each for each in scope_of(call).calls if last_name(each.func) == "seek"]
        is_archive = any(each.startswith("zipfile.") for each in project.flow.names(call.func))
        return not is_archive and not any(precedes(seek, call) for seek in seeks)
    return name not in ("seek", "eval") and not _is_made_on_demand(call)


def _is_made_on_demand(store: ast.AST) -> bool:
    """As in `if self.env is None: self.env = ...`, or a cache that is asked first."""
    name, scope = _variable(store), scope_of(store)
    value = assigned_expression(store)
    if value and name in map(last_name, ast.walk(value)):
        return False
    if isinstance(store, ast.Call) and last_name(store.func) not in ("setdefault", "update"):
        return False
    early_exits = (parent(each) for each in scope.returns if start(each) < start(store))
    for owner in (*ancestors(store), *early_exits):
        test = owner.test if isinstance(owner, ast.If) else None
        test = parent(owner) if isinstance(owner, ast.ExceptHandler) else test  # type: ignore[assignment]
        if test and name in (last_name(n) or constant_key(n) for n in ast.walk(test)):
            return True
    return isinstance(store, ast.Call) and last_name(store.func) == "setdefault"


def _variable(node: ast.AST) -> str:
    """The `cache` of `self.cache[key]` or `cache.update(...)`."""
    if isinstance(node, ast.Call):
        node = getattr(node.func, "value", node.func)
    while isinstance(node, ast.Subscript):
        node = node.value
    return last_name(node)


def _draws(project: Project, store: ast.AST) -> bool:
    function = scope_of(store).function
    causes = project.effects.causes(function) if function else ()
    return any(
        effect is Effect.DRAWS
        and (scope_of(cause).function is not function or start(cause) < end(statement_of(store)))
        for effect, cause in causes
    )


def _is_scratch(project: Project, store: ast.AST, methods: list[Scope]) -> bool:
    """An attribute that is set anew for each sample before it is read."""
    method = method_of_self(store.value) if isinstance(store, ast.Attribute) else None
    if not method or not method.owner_class or not isinstance(store, ast.Attribute):
        return False
    stores: list[ast.expr] = [
        s for m in methods for s in m.attribute_stores if s.attr == store.attr
    ]
    anchors = project.order.with_callers([*stores, *_tests_that_store_either_way(stores)])
    return all(
        project.order.always_after(read, [a for a in anchors if not _beside(a, read)])
        for read in project.references.member_reads(method.owner_class, store.attr)
        if scope_of(read).name != "__init__"
    )


def _tests_that_store_either_way(stores: list[ast.expr]) -> Iterator[ast.expr]:
    statements = set(map(statement_of, stores))
    for owner in dict.fromkeys(parent(statement_of(store)) for store in stores):
        if (
            isinstance(owner, ast.If)
            and statements & {*owner.body}
            and statements & {*owner.orelse}
        ):
            yield owner.test


def _beside(anchor: ast.expr, read: ast.expr) -> bool:
    return contains(statement_of(anchor), read)


def _is_of_sample(change: Mutation) -> bool:
    """Whether it goes through an index or a local name, as opposed to `self.position += 1`."""
    node = change.node
    if not scope_of(node).function:
        # A script's own code runs in the parent, on what it has been given.
        return True
    if isinstance(node, ast.Call):
        node = (
            node.func.value
            if isinstance(node.func, ast.Attribute) and not _is_library(node)
            else next(iter(node.args), node)
        )
    root = root_name(node)
    is_local = bool(root and not method_of_self(root) and (owner := owner_of(root)) and owner.outer)
    return is_local or (isinstance(node, ast.Subscript) and constant_key(node.slice) is None)


def _is_library(call: ast.Call) -> bool:
    return may_name_module(call.func)


def changes_given_samples(project: Project, loader: Crossing, datasets: list[Value]) -> bool:
    """Whether a collate function, or the loop, may change a sample that the dataset keeps."""
    if not any(_gives_stored_samples(project, each) for each in datasets):
        return False
    argument = project.calls.argument
    collate = argument(loader.invocation, Slot(6, "collate_fn")).flow
    sizes = argument(loader.invocation, Slot(1, "batch_size")).flow
    # The default collate function copies tensors.
    if not collate and not any(is_none(origin(each)) for each in sizes):
        return False
    code: list[ast.AST] = [t[0].node for v in collate for t in project.calls.targets(v) if t]
    code += map(statement_of, project.uses.of_itself(loader.node).in_read_code())
    loops = (
        n for each in code for n in ast.walk(each) if isinstance(n, ast.For | ast.comprehension)
    )
    names = (n for loop in loops for n in ast.walk(loop.target) if isinstance(n, ast.Name))
    return any(
        change.is_certain or isinstance(parent(change.node), ast.AugAssign)
        for name in names
        for change in project.mutations.of_value(name).in_read_code()
    )


def _gives_stored_samples(project: Project, dataset: Value) -> bool:
    if not isinstance(dataset, Instance):
        return is_container(dataset)
    method = project.classes.method(dataset.cls.scope, "__getitem__")
    given = (each.value for each in method.returns) if method else ()
    parts = (part for each in given for part in getattr(each, "elts", [each]))
    return any(isinstance(part, ast.Subscript) for part in parts)


def changed_while_loading(
    project: Project, loader: Crossing, datasets: list[Value], code: Reachable
) -> ast.AST | None:
    """What the parent does to a dataset during a pass, which running workers would not see."""
    persists = project.calls.argument(loader.invocation, Slot(None, "persistent_workers")).flow
    uses = project.uses.of_itself(loader.node).in_read_code()
    passes = [n for n in uses if project.callers.iterates(n) or _is_cycled(n)]
    sources = [made for made in map(origin, datasets) if isinstance(made, ast.expr)]
    sources += [m for m in map(member_of, uses) if m and m.attr == "dataset"]
    changes = ((each, certain(project.mutations.of_value(each))) for each in sources)
    of_globals = (
        (module.source.tree, certain(project.mutations.of_global(module, name)))
        for module, name in code.globals
    )
    for source, found in chain(changes, of_globals) if passes else ():
        for change in found:
            if scope_of(change.node) in code.functions or _is_made_on_demand(change.node):
                continue
            places = [
                n for each in project.call_graph.leading_to(change.node).values() for n in each
            ]
            for point in passes:
                loop = statement_of(point)
                is_kept = not isinstance(loop, ast.For) and not _is_read_whole(point)
                is_kept |= bool(scope_of(point).yields)
                if not is_kept and not any(constants(persists)):
                    if any(contains(loop, place) for place in places):
                        return change.node
                elif project.order.may_follow(change.node, point, source):
                    return change.node
    return None


def _is_cycled(loader: ast.expr) -> bool:
    call = call_taking(loader)
    return bool(call and last_name(call.func) in ("cycle", "chain"))


def _is_read_whole(loader: ast.expr) -> bool:
    call = call_taking(loader)
    if call and last_name(call.func) in ("list", "tuple", "sorted", "sum"):
        return True
    return isinstance(parent(parent(loader)), ast.ListComp | ast.SetComp | ast.DictComp)
