"""Arrays over shared memory or a mapped file, which pickle copies."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import Invocation, Made, Step, Value, constants
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.library.inheritance import (
    ARRAY_VIEWS,
    MEMORY_MAPS,
    PRIVATE_MAPS,
    SHARED_MEMORY,
    VIEW_STEPS,
)
from fixit_pickle.analysis.processes.pickling import Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import call_of, call_taking, last_name, member_of
from fixit_pickle.analysis.syntax.scopes import module_of, owner_of, scope_of
from fixit_pickle.engine.rule import Finding, Fix, Severity

from .edit import KEEP_SHARED, keep_arrays_shared

_LOST = (
    "This array is pickled as a copy, so a spawned worker and its parent miss each other's writes."
)
_TOO_LARGE = "This memory map is pickled as a plain array, so each worker gets a whole copy."
_OPEN_LATER = (
    "Keep the path on the object, open the map on first use, and leave it out of the state in "
    "__getstate__."
)
_BY_HAND = "Send the shared memory, or the file's path, and make the array in the worker."
_DESCRIPTION = (
    "Spawned workers now get a view of the same memory, as forked ones do. Of memory that has no "
    "name they get a read-only copy, so that no write is lost."
)
_CREATING = frozenset({"w+", "write"})


def copied_arrays(project: Project) -> Iterator[Finding]:
    queued = project.crossings.queued
    shared: dict[ast.AST, list[Step]] = {}
    mapped: dict[ast.AST, Pickled] = {}
    reached: set[ast.AST] = set()
    for pickled in project.pickling.to_workers():
        if type(value := pickled.value) is not Made:
            continue
        if pickled.holder and getattr(pickled.holder.value, "name", "").startswith("numpy."):
            continue
        shipment = pickled.shipment
        for made in _viewed(project, value, set()):
            reached.add(made.node)
            if _is_shared(project, made, shipment.kind) and shipment.node not in queued:
                shared.setdefault(made.node, pickled.steps())
            elif made is value and _modes(project, made):
                mapped.setdefault(made.node, pickled)
    for made in _over_shared_memory(project):
        if made.node not in reached and (use := _use_in_worker(project, made.node)):
            shared[made.node] = [Step(use, "reaches a worker here")]
    for node, steps in shared.items():
        module = module_of(node)
        if module.source.is_notebook:
            yield Finding(node, _LOST, steps, advice=_BY_HAND)
        elif not any(name.startswith(KEEP_SHARED) for name in module.scope.bindings):
            fix = Fix(_DESCRIPTION, partial(keep_arrays_shared, node))
            yield Finding(node, _LOST, steps, fix)
    for node, pickled in mapped.items():
        if node not in shared:
            steps, severity = pickled.steps(), Severity.ADVICE
            yield Finding(
                node, _TOO_LARGE, steps, advice=_OPEN_LATER, severity=severity, kind="too-large"
            )


def is_over_shared_memory(project: Project, node: ast.expr) -> bool:
    values = (each for each in project.flow.quick_values(node).so_far if type(each) is Made)
    viewed = (made for each in values for made in _viewed(project, each, set()))
    return any(_is_shared(project, made, Kind.LOADER) for made in viewed)


def _over_shared_memory(project: Project) -> Iterator[Made]:
    for word in ("frombuffer", "as_array", "buf"):
        for module in project.mentioning(f".{word}") if project.crossings.active else ():
            for member in module.index.attributes.get(word, ()):
                call = call_taking(member) if word == "buf" else call_of(member)
                for value in project.flow.quick_values(call).so_far if call else ():
                    if type(value) is Made and _is_shared(project, value, Kind.LOADER):
                        yield value


def _use_in_worker(project: Project, made: ast.expr) -> ast.expr | None:
    """Forwards from the array, as the way back from a worker may be lost."""
    code = project.worker_code.reachable.so_far.functions
    views = [] if scope_of(made) in code else [made]
    for view in views:
        for use in project.uses.of(view).so_far:
            owner = owner_of(use.node) if type(use.node) is ast.Name else None
            # A worker has a global of its own, unless that is handed over.
            is_global = owner and not owner.outer
            if use.is_sent_on or (scope_of(use.node) in code and not is_global):
                return use.node
            member = member_of(use.node)
            if member and member.attr in VIEW_STEPS and (call_of(member) or member) not in views:
                views.append(call_of(member) or member)
    return None


def _viewed(project: Project, made: Made, seen: set[ast.AST]) -> Iterator[Made]:
    """Itself, and each object whose memory it may use."""
    if made.node in seen or not made.name.startswith(("numpy.", "torch.", "multiprocessing.")):
        return
    seen.add(made.node)
    yield made
    for value in _sources(project, made.name, made.invocation):
        yield from _viewed(project, value, seen) if type(value) is Made else ()


def _sources(project: Project, name: str, call: Invocation) -> list[Value]:
    if slot := ARRAY_VIEWS.get(name):
        return [*project.calls.argument(call, slot).flow]
    member = getattr(call.node, "func", call.node)
    if name.rpartition(".")[2] in VIEW_STEPS and isinstance(member, ast.Attribute | ast.Subscript):
        return [*project.flow.values(member.value, call.frame)]
    return []


def _is_shared(project: Project, made: Made, kind: Kind) -> bool:
    if made.name.endswith(".numpy"):
        tensor = getattr(getattr(made.node, "func", None), "value", made.node)
        sharing = module_of(tensor).index.attributes.get("share_memory_", ())
        is_shared = any(ast.dump(each.value) == ast.dump(tensor) for each in sharing)
        return is_shared or "share_memory_" in made.name
    if slot := ARRAY_VIEWS.get(made.name):
        given = project.calls.argument(made.invocation, slot).flow
        return any(map(_is_shared_memory, given))
    # A dataset that changes its samples in place would overwrite the data that it has opened.
    writable = _CREATING if kind is Kind.LOADER else _CREATING | {"r+", "readwrite"}
    return not writable.isdisjoint(_modes(project, made))


def _is_shared_memory(value: Value) -> bool:
    words = map(last_name, ast.walk(value.node)) if type(value) is Made else ()
    return bool(SHARED_MEMORY.match(getattr(value, "name", ""))) and PRIVATE_MAPS.isdisjoint(words)


def _modes(project: Project, made: Made) -> list[str]:
    """Those in which it may map a file. One that is out of sight may allow writing."""
    if made.name not in MEMORY_MAPS:
        return []
    slot, default = MEMORY_MAPS[made.name]
    given = project.calls.argument(made.invocation, slot).flow
    modes = list(constants(given)) if given else [default]
    return [*map(str, filter(None, modes)), *["r+"] * (len(modes) < len(given))]
