"""The general treatment: a worker does without the object, makes it again, or gets a copy."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.values import Made, origin
from fixit_pickle.analysis.library import handles
from fixit_pickle.analysis.library.boundaries import TO_WORKERS
from fixit_pickle.analysis.library.handles import Family
from fixit_pickle.analysis.processes.pickling import Held
from fixit_pickle.analysis.processes.reachable import is_called_by_libraries
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import call_of, is_none
from fixit_pickle.analysis.syntax.scopes import scope_of, where
from fixit_pickle.engine.rule import Unsafe

from .literals import option
from .sites import Site, receiver_of
from .uses import INERT, OTHER, PASSED, SET_ATTRIBUTE, TEST, HandleUse

DESCRIPTIONS = {
    "left_behind": "No worker uses it, so workers get a stand-in that raises if one ever does.",
    "sent_as_copy": "Each spawned worker gets a copy of it, as it is when that worker starts.",
    "made_again": "Each spawned worker makes its own, by the same call.",
    "worker_cache": "Each spawned worker gets a cache of its own.",
    "map_file": "Each spawned worker maps the same file.",
    "shared_file": "Each spawned worker writes to the same open file, as a forked one does.",
    "hdf5_members": "Each spawned worker opens the file, and looks the members up by name.",
    "standard_stream": "Each spawned worker gets its own stream.",
}

# Only the parent of a process may call these, so the code that does is the parent's.
_REFUSED_TO_WORKERS = ("start", "join")


class Sending(NamedTuple):
    node: ast.expr
    # Of the added module.
    function: str


def _require_workers(group: list[Site]) -> None:
    for shipment in (pickled.shipment for site in group for pickled in site.pickled):
        if shipment.kind not in TO_WORKERS:
            raise Unsafe(f"{where(shipment.node)} pickles it. Leave it out in `__getstate__`.")


def uses_in_workers(
    project: Project, group: list[Site], by_name: bool = True
) -> Iterator[HandleUse]:
    """Unless `by_name`, a method that only the parent is seen to call is not the workers'."""
    _require_workers(group)
    kinds = {pickled.shipment.kind for site in group for pickled in site.pickled}
    code = project.worker_code.of_kinds(frozenset(kinds)).in_read_code()
    for site in group:
        maker = scope_of(site.node)
        uses = list(site.uses.all)
        # One that only hands it on, as `return self.file` does, needs it too.
        stores = {p.place for each in site.pickled if (p := each.nearest_attribute())}
        for store in (each for each in stores if isinstance(each, ast.Attribute)):
            reads = set(project.references.reads_of_store(store)) - {use.node for use in uses}
            uses += (HandleUse(read, OTHER, True) for read in reads)
        for use in uses:
            scope = scope_of(use.node)
            # A constructor sees only the one that it has just made.
            if scope not in code.functions or (scope is maker and maker.name == "__init__"):
                continue
            is_plain = scope.owner_class and not by_name and not is_called_by_libraries(scope.name)
            calls = project.callers.of(scope) if is_plain else []
            if not calls or any(c.is_indirect or scope_of(c.node) in code.functions for c in calls):
                yield use


def _is_only_in_workers(project: Project, node: ast.AST) -> bool:
    return watched(lambda: project.worker_only.only_in_workers(node)).so_far


def left_behind(project: Project, group: list[Site]) -> list[Sending] | None:
    if any(site.handle is handles.INHERITED_ONLY or site.sources for site in group):
        return None
    # A listing is not the member itself, and what `setattr` stores is read out of sight.
    stores = (p.place for site in group for p in site.pickled if p.held is Held.ATTRIBUTE)
    if group[0].name == handles.LISTED_MEMBER or ast.Call in map(type, stores):
        return None
    if any(_is_built_on(project, use) for site in group for use in site.uses.certain):
        return None
    if all(site.handle.is_parents for site in group):
        _require_workers(group)
        every = watched(lambda: [use for site in group for use in site.uses.certain]).so_far
        if all(site.handle is handles.PROCESS_HANDLE for site in group):
            every = [use for use in every if use.action not in _REFUSED_TO_WORKERS]
        uses: Iterator[HandleUse] = (use for use in every if _is_only_in_workers(project, use.node))
    elif watched(project.pickling.sent_to_workers.in_read_code).gap:
        return None
    else:
        uses = uses_in_workers(project, group, by_name=False)
    # The stand-in is true, is not None, and can be closed.
    # A forked worker ends without running `__del__`, so nothing rests on that.
    uses = (use for use in uses if scope_of(use.node).name != "__del__")
    if any(use.action not in (INERT, TEST, "close") for use in uses):
        return None
    return [Sending(site.node, "left_behind") for site in group]


def _is_built_on(project: Project, use: HandleUse) -> bool:
    """As a csv writer is on a file: a worker that makes that again needs this one."""
    names = project.flow.names(use.call.func) if use.call and use.action == PASSED else ()
    kinds = (project.library.call(name).handle for name in names)
    return handles.MADE_AGAIN in names or any(k and k.family is Family.AGAIN for k in kinds)


def shared_as_it_is(group: list[Site]) -> list[Sending] | None:
    """What can go to workers however it is used."""
    site, call, project = group[0], group[0].node, group[0].project
    kinds = {pickled.shipment.kind for pickled in site.pickled}
    if group[1:] or not isinstance(call, ast.Call) or not kinds <= set(TO_WORKERS):
        return None
    if site.name == handles.LISTED_MEMBER:
        return [Sending(call, "hdf5_members")] if _is_of_read_only_file(project, call) else None
    if site.handle.family is Family.LOCK:
        # A Condition keeps the very lock.
        is_kept = any(use.action == PASSED for use in site.uses.certain)
        return [Sending(call, "made_again")] if is_kept else None
    if site.handle.mode and (site.name == "builtins.open" or site.handle is handles.PATH_FILE):
        modes = option(project, call, site.handle.mode, "r")
        # Of the options, only `newline` can't be read from the open file.
        is_spelt = len(call.args) < 4 and all(
            each.arg and (each.arg != "newline" or isinstance(each.value, ast.Constant))
            for each in call.keywords
        )
        # A spawned worker runs `__del__` as it ends, and a forked one does not.
        has_footer = any(
            scope_of(use.node).name == "__del__" and use.action in (PASSED, "write")
            for use in site.uses.certain
        )
        is_written = all(isinstance(m, str) and set(m) & set("wax") for m in modes)
        if is_spelt and is_written and not has_footer:
            return [Sending(call, "shared_file")]
    return None


def _opens_plainly(project: Project, call: ast.Call) -> bool:
    """As a worker will: by its path alone, to read."""
    assert handles.HDF5.mode
    paths = (value for each in call.args[:1] for value in project.flow.values(each))
    return (
        option(project, call, handles.HDF5.mode, "r") == {"r"}
        and {each.arg for each in call.keywords} <= {"mode", "swmr"}
        and not any(
            getattr(each, "name", "") in (*handles.IN_MEMORY, "builtins.open") for each in paths
        )
        and not project.mentioning("chdir")
    )


def _is_of_read_only_file(project: Project, node: ast.expr, depth: int = 0) -> bool:
    receiver = receiver_of(node)
    values = project.flow.values(receiver) if receiver and depth < 8 else {}
    made = [each for each in values if not is_none(origin(each))]
    return bool(made) and all(
        isinstance(each, Made)
        and (
            _opens_plainly(project, each.node)
            if each.name == "h5py.File" and isinstance(each.node, ast.Call)
            else each.node is node or _is_of_read_only_file(project, each.node, depth + 1)
        )
        for each in made
    )


def _require_whole_copy(site: Site) -> None:
    """A scripted module is saved and loaded, apart from whatever else is sent."""
    project = site.project
    sent = (each.value for each in project.pickling.to_workers())
    has_optimizer = any(isinstance(v, Made) and v.name.startswith("torch.optim.") for v in sent)
    for use in site.uses.certain:
        if project.worker_only.only_in_workers(use.node):
            continue
        if use.action == SET_ATTRIBUTE:
            raise Unsafe(
                f"A copy may lack what is set at {where(use.node)}. Keep that outside the module."
            )
        if has_optimizer and use.action in ("parameters", "named_parameters"):
            raise Unsafe(
                f"An optimizer that is sent too would not update a copy of `{use.code}`. "
                "Make the optimizer in the worker."
            )


def made_in_worker(group: list[Site]) -> list[Sending]:
    """For objects that nothing keeps from it."""
    _require_workers(group)
    [site] = group
    if site.handle.family is Family.COPY:
        _require_whole_copy(site)
        return [Sending(site.node, "sent_as_copy")]
    if site.handle is handles.MEMORY_MAP:
        return [Sending(site.node, "map_file")]
    if site.name.endswith("()"):
        decorator = getattr(site.node, "func", None)
        if not isinstance(decorator, ast.Call) or not call_of(decorator):
            raise Unsafe("Call `lru_cache(...)` on the same line, and run this again.")
        return [Sending(decorator, "worker_cache")]
    return [Sending(site.node, "made_again")]
