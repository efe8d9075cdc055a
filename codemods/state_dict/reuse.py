"""The object that a load replaces: is it there, and would anyone notice it being overwritten?"""

import ast
from collections.abc import Collection, Iterator

from fixit_pickle.analysis.flow.containers import is_container
from fixit_pickle.analysis.flow.values import Instance, merge
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    LOOPS,
    ancestors,
    assigned_expression,
    call_of,
    call_taking,
    contains,
    dotted,
    is_main_guard,
    last_name,
    parameters,
    parent,
    positional_parameters,
    root_name,
    statement_of,
)
from fixit_pickle.analysis.syntax.reaching import reaching
from fixit_pickle.analysis.syntax.scopes import method_of_self, scope_of

from .objects import Core, cores, cores_of, is_loaded, role_of
from .timeline import noting

_COPIES = frozenset({"deepcopy", "clone", "len", "sum", "str", "format", "item", "tolist", "save"})


def earlier_stores(project: Project, target: ast.expr) -> list[ast.AST]:
    """The bindings that the target has before its statement; none if it may have no value."""
    scope, statement = scope_of(target), statement_of(target)
    if isinstance(target, ast.Name):
        owner = scope.owner_of(target.id)
        stores = [b for b in owner.bindings[target.id] if b is not target] if owner else []
        outer = [b for b in stores if isinstance(b, ast.arg) or scope_of(b) is not scope]
        certain = [b for b in outer if isinstance(b, ast.arg) or _always_runs(b)]
    elif isinstance(target, ast.Attribute) and (method := method_of_self(target.value)):
        assert method.owner_class
        classes = project.classes
        stores = [
            store
            for cls in classes.family(method.owner_class)
            for store in classes.self_stores(cls).get(target.attr, ())
            if store is not target
        ]
        outer = [b for b in stores if scope_of(b) is not scope]
        certain = [b for b in outer if scope_of(b).name == "__init__" and _always_runs(b)]
        callers = project.callers.of(method)
        for site in (each.node for each in callers if scope_of(each.node).name == "__init__"):
            certain = [b for b in certain if getattr(b, "lineno", 0) < site.lineno]
    else:
        return []
    found = reaching([b for b in stores if b not in outer], statement, scope)
    if found.from_entry and not certain:
        return []
    return found.stores + (outer if found.from_entry else [])


def _always_runs(binding: ast.AST) -> bool:
    return parent(statement_of(binding)) is scope_of(binding).node


def existing(project: Project, stores: list[ast.AST]) -> list[Core]:
    """Without what came out of a checkpoint, which is another copy of the same."""
    found = cores(project, merge(project.flow.bound(store) for store in stores))
    return [core for core in found if not is_loaded(core.value)]


def is_shared(
    project: Project, target: ast.expr, stores: list[ast.AST], replaced: Collection[ast.expr]
) -> bool:
    """Whether something that is used after the load still holds the object from before it.

    `replaced` are the variables that the same checkpoint also overwrites.
    """
    chain = list(stores)
    for store in chain:
        value = assigned_expression(store)
        if value is None:
            return True
        source = _passed_through(project, value)
        if source is not None and dotted(source) != dotted(target):
            return True
        if source is not None and isinstance(store, ast.expr):
            chain += [each for each in earlier_stores(project, store) if each not in chain]
    holders = list(chain)
    for holder in holders:
        for read in _reads(project, holder):
            holders += [each for each in _holders(project, read) if each not in holders]
    statement = statement_of(target)
    ignored = {dotted(each) for each in (target, *replaced)}
    home = scope_of(target).owner_of(last_name(target))
    for holder in holders:
        if isinstance(holder, ast.arg):
            continue
        if not isinstance(holder, ast.Name | ast.Attribute):
            return True
        is_ours = isinstance(holder, ast.Attribute) or scope_of(holder).owner_of(holder.id) is home
        if (is_ours and dotted(holder) in ignored) or not _may_precede(project, holder, statement):
            continue
        rebindings = [h for h in holders if dotted(h) == dotted(holder) and _is_store(h)]
        reads = _reads(project, holder)
        if set(reads) & set(noting(project, reads, rebindings).after(statement).nodes):
            return True
    # A loaded model has no gradients, but one that has been trained does.
    passes = noting(project, project.references.attribute_loads("backward"))
    return bool(passes.before(statement).nodes and passes.after(statement).nodes)


def _is_store(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _may_precede(project: Project, node: ast.AST, statement: ast.stmt) -> bool:
    timeline = noting(project, [node])
    if isinstance(node, ast.Attribute) and timeline.uncalled:
        return True
    return bool(timeline.before(statement).nodes or timeline.called_back)


def _passed_through(project: Project, value: ast.expr) -> ast.expr | None:
    """The variable whose very object an expression gives, as `model.to(device)` does."""
    while isinstance(value, ast.Call):
        if (
            isinstance(value.func, ast.Attribute)
            and value.func.attr in facts.MODE_BLIND | facts.MODES
        ):
            value = value.func.value
        elif value.args and project.flow.names(value.func) & facts.MODEL_WRAPPERS.keys():
            value = value.args[0]
        else:
            given = (each for each in value.args if _gives_back(project, value, each))
            return next(given, None)
    return value


def _gives_back(project: Project, call: ast.Call, argument: ast.expr) -> bool:
    if last_name(call.func) == "deepcopy":
        return False
    results = {core.value for core in cores_of(project, call) if role_of(project, core.value)}
    return any(core.value in results for core in cores_of(project, argument))


def _reads(project: Project, holder: ast.AST) -> list[ast.expr]:
    if isinstance(holder, ast.Attribute):
        return list(project.references.reads_of_store(holder))
    if isinstance(holder, ast.Name) and not _is_store(holder):
        names = scope_of(holder).module.index.names[holder.id]
        owner = scope_of(holder).owner_of(holder.id)
        return [each for each in names if scope_of(each).owner_of(each.id) is owner]
    return project.references.reads(holder)


def _holders(project: Project, read: ast.expr) -> Iterator[ast.AST]:
    """The variables that may keep the object, or its tensors, after the statement around a read."""
    statement = statement_of(read)
    around = [each for each in ancestors(read) if contains(statement, each)]
    if call_of(read) or any(
        isinstance(e, ast.Call) and last_name(e.func) in _COPIES for e in around
    ):
        return
    if call := call_taking(read):
        yield from _parameters_taking(project, call, read)
    if isinstance(statement, ast.Assign) and contains(statement.value, read):
        if _may_hold(project, statement.value, read):
            for target in statement.targets:
                for each in target.elts if isinstance(target, ast.Tuple) else [target]:
                    yield each.value if isinstance(each, ast.Subscript) else each
    elif (call := call_taking(read)) and isinstance(call.func, ast.Attribute):
        receiver = call.func.value
        found = project.flow.values(receiver)
        if not method_of_self(receiver) and any(
            isinstance(v, Instance) or is_container(v) for v in found
        ):
            yield receiver


def _parameters_taking(project: Project, call: ast.Call, read: ast.expr) -> Iterator[ast.arg]:
    for callee in project.flow.values(call.func):
        if target := project.calls.target_of(callee):
            function, bound = target
            if read in call.args:
                yield from positional_parameters(function.definition)[bound:][
                    call.args.index(read) :
                ][:1]
            keyword = getattr(parent(read), "arg", None)
            yield from (each for each in parameters(function.definition) if each.arg == keyword)


def _may_hold(project: Project, value: ast.expr, read: ast.expr) -> bool:
    views = facts.PARAMETER_ITERATORS | {"state_dict", "detach"}
    if root_name(value) is root_name(read) and not isinstance(value, ast.Call):
        return True
    if any(last_name(node) in views for node in ast.walk(value)):
        return True
    return any(
        isinstance(core.value, Instance)
        or role_of(project, core.value)
        or (
            is_container(core.value)
            and not isinstance(getattr(core.value, "node", None), ast.BinOp)
        )
        for core in cores_of(project, value)
    )


def is_same_run(project: Project, read: ast.expr, saves: list[ast.expr]) -> bool:
    """Whether the load reads back what this very run has written, whatever its flags."""
    met = noting(project, saves).before(read).nodes
    loops = [each for each in ancestors(read) if isinstance(each, LOOPS)]
    if any(contains(loop, s) and s.lineno > read.lineno for loop in loops for s in saves):
        return False
    return any(_is_unconditional(project, save, read, 4) for save in met)


def _is_unconditional(project: Project, node: ast.AST, read: ast.expr, depth: int) -> bool:
    """A test inside a loop picks the best epoch; one outside may skip training altogether."""
    is_guarded = False
    function = scope_of(node).function
    for owner in ancestors(node):
        if contains(owner, read):
            return not is_guarded
        if isinstance(owner, LOOPS):
            is_guarded = False
        elif isinstance(owner, ast.If) and not is_main_guard(owner):
            is_guarded = True
        elif function and owner is function.node:
            sites = [site.node for site in project.callers.of(function)] if depth else []
            return any(
                (not is_guarded or any(isinstance(a, LOOPS) for a in ancestors(site)))
                and _is_unconditional(project, site, read, depth - 1)
                for site in sites
            )
    return not is_guarded
