"""Why a second process must not simply open a handle again."""

import ast
import re
from collections.abc import Iterator

from fixit_pickle.analysis.behaviour.mutations import Mutation, certain
from fixit_pickle.analysis.behaviour.order import precedes
from fixit_pickle.analysis.flow.calls import direct_argument
from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.strings import ANY, patterns_of
from fixit_pickle.analysis.flow.values import (
    External,
    Function,
    Made,
    invocation_of,
    is_unknown,
    origin,
)
from fixit_pickle.analysis.library import handles
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.library.effects import REPEATABLE
from fixit_pickle.analysis.library.handles import Family, Handle
from fixit_pickle.analysis.processes.pickling import Held
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    brief,
    call_of,
    constant_key,
    dotted,
    is_none,
    last_name,
    member_of,
    parent,
    start,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, owner_of, scope_of, where

from .literals import UNCERTAIN, option
from .position import second_holder, stray_read
from .sites import Site, is_only
from .uses import INERT, OTHER, PASSED, SET_ATTRIBUTE, TEST, HandleUse, HandleUses, uses_of

# With locking on, the main process and every worker each take a reader slot.
_FEWEST_READERS = 8
_QUERY = re.compile(r"\s*(select\b|with\b(?!.*\b(insert|update|delete|replace)\b))", re.I | re.S)
_PRAGMA = re.compile(r"\s*pragma\b", re.I)
_ALWAYS_ALLOWED = frozenset({INERT, TEST, "close"})
_MAKE_IN_WORKER = "Make it on first use in each worker, and leave it out in `__getstate__`."
_ONE_WRITER = (
    "Write from the main process only and leave it out in `__getstate__`, "
    "or give each worker a file of its own."
)
_QUERIES = ("tolist", "to_list", "to_numpy", "unique", "astype", "copy", "keys")


def obstacle(group: list[Site]) -> str | None:
    """The first reason, with what a person can do about it."""
    return next((reason for site in group for reason in _obstacles(site)), None)


def is_shared_for_writing(group: list[Site]) -> bool:
    """lmdb lets each process open a database once: with its locks on, to write to it too."""
    site, call, project = group[0], group[0].node, group[0].project
    if group[1:] or site.handle is not handles.LMDB or not isinstance(call, ast.Call):
        return False
    # A pool's tasks would each open it again.
    if not all(
        each.shipment.kind is Kind.LOADER
        or last_name(getattr(each.shipment.node, "func", call)) == "Process"
        for each in site.pickled
    ):
        return False
    is_locked = option(project, call, handles.LMDB_LOCK, True) == {True}
    return (
        bool(scope_of(call).function or under_main_guard(call))
        and _is_plain_call(site, call)
        and option(project, call, handles.LMDB_READONLY, False) != {True}
        and (is_locked or _is_written_only_by_parent(site))
        and not any(_of_path(site, call))
        and not _lacks_reader_slots(project, call)
    )


def _is_written_only_by_parent(site: Site) -> bool:
    kinds = frozenset(each.shipment.kind for each in site.pickled)
    code = site.project.worker_code.of_kinds(kinds).in_repository().functions
    return not site.uses.found.gap and all(
        scope_of(use.node) not in code
        or (_only_reads(site.handle, use) and not _begins_writing(site.project, use))
        for use in site.uses.all
    )


def _begins_writing(project: Project, use: HandleUse) -> bool:
    call = use.call if use.action == "begin" else None
    return bool(call and any(option(project, call, handles.LMDB_BEGIN_WRITE, False)))


def _lacks_reader_slots(project: Project, call: ast.Call) -> bool:
    readers = option(project, call, handles.LMDB_MAX_READERS, None)
    is_few = any(isinstance(count, int) and count < _FEWEST_READERS for count in readers)
    return is_few and any(option(project, call, handles.LMDB_LOCK, True))


def sets_option(site: Site, use: HandleUse) -> bool:
    """Whether a use changes the handle in a way that each process must repeat."""
    if use.action == SET_ATTRIBUTE:
        return last_name(parent(use.node)) in site.handle.options
    if site.handle is handles.SQLITE and use.action == "execute":
        statements = _statements(site.project, use)
        return all(map(_PRAGMA.match, statements)) and _is_whole_statement(use)
    return use.action in site.handle.options and use.call is not None


def _is_whole_statement(use: HandleUse) -> bool:
    return use.call is not None and isinstance(parent(use.call), ast.Expr)


def _at(use: HandleUse) -> str:
    return f"`{use.code}` at {where(use.node)}"


def _obstacles(site: Site) -> Iterator[str]:
    handle = site.handle
    if not handle.family:
        yield handle.advice
        return
    if handle.family is Family.COPY:
        return
    if handle.has_other_state and (change := _change_in_parent(site)):
        yield f"A new one would lack what {_at(change)} may do to it. {_MAKE_IN_WORKER}"
    if handle.family is Family.AGAIN:
        yield from _of_repeating(site)
    else:
        yield from _of_derivation(site) if site.sources else _of_opening(site)
    if handle.family is Family.LOCK:
        if not all(p.nearest_attribute() or p.held is Held.CAPTURE for p in site.pickled):
            yield "It never worked across processes: use `multiprocessing.Lock()`."
        return
    for use in site.uses.certain:
        if use.action == "__enter__" and "__enter__" not in handle.reads:
            yield (
                f"The `with` at {where(use.node)} closes it. "
                "Keep it in a local variable, and open it where it is needed."
            )
        elif use.action == SET_ATTRIBUTE and not (handle.has_other_state or sets_option(site, use)):
            yield f"A new handle would lack what is set by {_at(use)}. Open it in each worker."
    if {"close", "closed"} <= {use.action for use in site.uses.certain}:
        tests = (use for use in site.uses.certain if use.action == "closed")
        code = site.project.worker_code.reachable.so_far.functions
        if any(scope_of(use.node) in code and not _is_closing(use) for use in tests):
            yield "Code asks whether it is closed, and a new one would not be. Set it to None."
    for use in site.uses.all:
        if sets_option(site, use) and not precedes(site.node, use.node):
            yield f"A new handle would lack {_at(use)}. Set that right after opening it."
    if kept := second_holder(site):
        yield f"{_at(kept)} would go on with the old handle. Make that where it is used."
    if handle in (handles.ZIP, handles.TAR, handles.NPZ):
        yield from _of_member_lists(site)
    if read := stray_read(site):
        yield (
            f"{_at(read)} goes on from the current position, which a new handle would not have. "
            "Open it in the method that reads it, or seek before each read."
        )
    elif handle.advances and (gap := site.uses.found.gap):
        yield f"Its position may matter to other code, as {gap}. Open it where it is read."
    if handle is handles.LMDB_TRANSACTION:
        if end := next((t for t in site.uses.all if t.action in ("abort", "commit")), None):
            if not _is_closing(end):
                yield f"{_at(end)} ends the transaction. Begin one for each read instead."


def _is_closing(use: HandleUse) -> bool:
    return scope_of(use.node).name in ("close", "__del__", "__exit__")


def _of_member_lists(site: Site) -> Iterator[str]:
    listings = [use for use in site.uses.all if use.action in handles.MEMBER_LISTS]
    for use in (each for each in listings if each.is_certain):
        if use.action == "members":
            yield f"{_at(use)} has only those that this handle has come to. Call `getmembers()`."
        elif not use.action.endswith(("names", "namelist")) and use in _in_parent(site):
            changes = certain(site.project.mutations.of_value(use.call or parent(use.node)))
            # Only another listing would show a new order, but a lookup needs a new name.
            is_read = listings[1:] or site.handle is handles.NPZ
            if any(is_read or not isinstance(each.node, ast.Call) for each in changes):
                yield f"What {_at(use)} gives is changed, in this handle only. Copy it."


def _in_parent(site: Site) -> list[HandleUse]:
    return [u for u in site.uses.certain if not site.project.worker_only.only_in_workers(u.node)]


def _change_in_parent(site: Site) -> HandleUse | None:
    harmless = {*site.handle.members, *_ALWAYS_ALLOWED}
    if site.handle.family is Family.FILE or "__call__" in harmless:
        harmless.add(PASSED)
    uses = (use for use in _in_parent(site) if not (use.action.startswith("get") and use.call))
    uses = (use for use in uses if not (use.action in site.handle.tables and _takes_a_part(use)))
    return next((u for u in uses if u.action not in harmless and not _only_looks(site, u)), None)


def _only_looks(site: Site, use: HandleUse) -> bool:
    """At a field, as `model.dim` does, that nothing calls or may change."""
    field = member_of(use.node)
    if not field or use.call or use.action == SET_ATTRIBUTE or use.action.startswith("_"):
        return False
    changes = site.project.mutations.of_value(field)
    return not changes.so_far and not changes.gap


def _takes_a_part(use: HandleUse) -> bool:
    """As `data.obs["label"].values` does: no store, and no method that may work in place."""
    member = part = parent(use.node)
    while isinstance(owner := parent(part), ast.Attribute | ast.Subscript) and owner.value is part:
        part = owner
    is_read = isinstance(getattr(part, "ctx", None), ast.Load)
    is_query = not call_of(part) or last_name(part) in _QUERIES
    return part is not member and is_read and is_query


def _of_repeating(site: Site) -> Iterator[str]:
    project, call = site.project, site.node
    assert isinstance(call, ast.Call)
    if site.handle is handles.CACHE:
        calls = (use for use in _in_parent(site) if use.action == "__call__")
        for use in calls if call.args else ():
            is_repeated = all(
                isinstance(value, Function) and _repeats_itself(project, value.scope)
                for value in project.flow.values(call.args[0])
            )
            changes = project.mutations.of_value(parent(use.node)).so_far
            if not is_repeated or any(map(_may_be_in_place, changes)):
                yield (
                    f"Workers would lack what {_at(use)} has cached, and may get other results. "
                    "Keep them in a dict on the dataset."
                )
        return
    if not _is_plain_call(site, call):
        yield f"It is not made by a plain call of `{site.name}`. Call that directly."
    if site.handle is handles.MEMORY_MAP and not mapped_file(project, call):
        yield "It does not map a file that `open` has opened. Map it in each worker."
    for argument in (each.node for each in invocation_of(call).arguments):
        # A file or a lock that it is made on gets a treatment of its own.
        names = (getattr(each, "name", "") for each in project.flow.values(argument))
        is_handle = any(name in (handles.MADE_AGAIN, "builtins.open") for name in names)
        if site.handle is handles.MEMORY_MAP or is_handle:
            continue
        if project.mutations.is_mutable(argument) is not False:
            if change := project.mutations.later_change(argument, call):
                yield f"{where(change)} changes what it was made from. {_MAKE_IN_WORKER}"


def _may_be_in_place(change: Mutation) -> bool:
    is_augmented = isinstance(parent(change.node), ast.AugAssign)
    return change.is_certain or (is_augmented and isinstance(change.node, ast.Name))


def _repeats_itself(project: Project, function: Scope) -> bool:
    """Whether a later call gives what an earlier one did."""
    if project.effects.of(function).keys() - REPEATABLE:
        return False
    mutations, changes = project.mutations, []
    for scope in project.call_graph.functions_run_by([function]).in_read_code():
        for read in scope.reads:
            member, cls = member_of(read), scope.owner_class
            if cls and member and method_of_self(read):
                changes += mutations.of_attribute(cls, member.attr).in_repository()
                for each in project.references.member_reads(cls, member.attr):
                    changes += certain(mutations.of_value(each))
            elif owner_of(read) is scope.module.scope:
                found = certain(mutations.of_global(scope.module, read.id))
                changes += found[1:] if not isinstance(found[0].node, ast.alias) else []
    return all(scope_of(change.node).name == "__init__" for change in changes)


def mapped_file(project: Project, call: ast.Call) -> ast.expr | None:
    """The `file` of `mmap.mmap(file.fileno(), ...)`."""
    match call.args:
        case [ast.Call(ast.Attribute(file, "fileno")), *_]:
            values = (each for each in project.flow.values(file) if not is_none(origin(each)))
            names = {getattr(value, "name", "") for value in values}
            return file if names == {"builtins.open"} else None
    return None


def _of_derivation(site: Site) -> Iterator[str]:
    project, node = site.project, site.node
    assert site.receiver
    if not is_only(project.flow.values(site.receiver), site.sources):
        yield (
            f"`{brief(site.receiver)}` does not always come from an open call in sight. "
            "Pass the path instead, and open it in this class."
        )
    for source in site.sources:
        for use in source.uses.all:
            if sets_option(source, use) and precedes(node, use.node):
                yield f"It is made before {_at(use)}, and so lacks that option. Swap the two."
    if isinstance(node, ast.Call) and site.handle is handles.LMDB_DATABASE:
        if option(project, node, handles.LMDB_OPEN_DB_TRANSACTION, None) != {None}:
            yield "It is opened within a transaction. Call `open_db` without `txn`."
    if site.handle is handles.SQLITE_CURSOR and site.method == "execute":
        yield "It holds the rest of a query's rows. Keep `fetchall()` of it instead."
    if write := next((t for t in site.uses.certain if t.action == "__setitem__"), None):
        yield f"{_at(write)} changes it, which a worker would not see. Read it with `[:]`."
    if site.handle is handles.HDF5_MEMBER and site.method == "get":
        if any(use.action in (INERT, TEST) for use in site.uses.certain):
            yield "It may be missing. Test for the name with `in`, then index the group."


def _of_opening(site: Site) -> Iterator[str]:
    project, call, handle = site.project, site.node, site.handle
    if not isinstance(call, ast.Call) or not _is_plain_call(site, call):
        yield f"It is not opened by a plain call of `{site.name}`. Call that directly."
        return
    if handle.path:
        yield from _of_path(site, call)
    if handle is handles.LMDB:
        yield from _of_lmdb(site, call)
    elif handle is handles.SQLITE:
        yield from _of_sqlite(site, call)
    elif handle.mode:
        modes = option(project, call, handle.mode, None)
        if UNCERTAIN in modes:
            yield "Its mode is chosen at run time, and may be one for writing. Spell out `'r'`."
        elif any(mode and set(str(mode).partition(":")[0]) - set("rbtU") for mode in modes):
            yield f"It is open for writing, and a second open could lose data. {_ONE_WRITER}"
        elif handle is handles.HDF5 and None in modes:
            for _, found in _family_touches(project, site.uses, handle):
                for use in found.certain:
                    if use.action in handles.HDF5_WRITES:
                        yield f"It is written to by {_at(use)}. {_ONE_WRITER}"


def _is_plain_call(site: Site, call: ast.Call) -> bool:
    # An optional library is None where its import failed, and so its members are unknown.
    every = site.project.flow.values(call.func)
    match [value for value in every if not is_unknown(value)]:
        case [External(name)]:
            return len(every) == 1 or last_name(call.func) in site.project.library.spellings(name)
    return site.handle is handles.PATH_FILE


def _of_path(site: Site, call: ast.Call) -> Iterator[str]:
    project = site.project
    assert site.handle.path
    path = direct_argument(invocation_of(call), site.handle.path)
    if not path:
        if site.handle.family is Family.FILE:
            yield "Its path is hidden in `*` or `**` arguments. Pass it first."
        return
    if path.keyword and site.handle.family is Family.FILE and call.keywords[0].arg != path.keyword:
        yield "Its path is not the first argument. Pass it first."
    # A path that is out of sight is taken to be one.
    given = watched(lambda: (project.flow.values(path.node), patterns_of(project, path.node)))
    values, texts = given.so_far
    for value in values:
        if isinstance(value, Made) and (
            value.name in handles.IN_MEMORY
            or value.name.endswith(("open", "extractfile"))
            or project.library.call(value.name).handle
        ):
            yield "It reads from another object, not from a path. Give it the path."
    if re.search(":memory:|mode=memory", " ".join(texts)) or constant_key(path.node) == "":
        yield "The database exists only in this process. Keep it in a file, or in a dict."
    for other in scope_of(call).calls:
        if (
            other.args
            and start(other) > start(call)
            and ast.dump(other.args[0]) == ast.dump(path.node)
        ):
            if project.flow.names(other.func) & handles.REMOVES_PATH:
                yield f"Its file is gone after {where(other)}. Keep the file while workers run."


def _of_lmdb(site: Site, call: ast.Call) -> Iterator[str]:
    project = site.project
    if option(project, call, handles.LMDB_READONLY, False) != {True}:
        for handle, found in _family_touches(project, site.uses, site.handle):
            for use in found.all:
                if _begins_writing(project, use):
                    yield (
                        f"It is written to through {_at(use)}. Close it once it is "
                        "filled, and open it again with `readonly=True` for the workers."
                    )
                elif handle is handles.LMDB and not _only_reads(handle, use):
                    yield f"{_at(use)} may write to it. If not, open it with `readonly=True`."
            if handle is handles.LMDB and (gap := found.found.gap):
                yield f"It may be written to, as {gap}. If not, open it with `readonly=True`."
    if _lacks_reader_slots(project, call):
        yield "Each worker needs a reader slot: raise `max_readers`, or pass `lock=False`."
    for use in site.uses.certain:
        if use.action == "path":
            yield f"{_at(use)} would give the resolved path. Keep the path in an attribute."


def _of_sqlite(site: Site, call: ast.Call) -> Iterator[str]:
    project = site.project
    is_read_only = any(
        "mode=ro" in text for each in call.args[:1] for text in patterns_of(project, each)
    )
    if any(keyword.arg == "uri" for keyword in call.keywords) and project.mentioning("chdir"):
        yield "After `chdir`, its URI may mean another file. Connect in each worker."
    for each in project.callers.of_library("sqlite3.register_converter"):
        if scope_of(each.node).function or under_main_guard(each.node):
            yield f"Workers would lack the converter at {where(each.node)}. Register it on import."
    for handle, found in _family_touches(project, site.uses, site.handle):
        if (gap := found.found.gap) and not is_read_only:
            yield f"It may be written to, as {gap}. If not, connect to `file:PATH?mode=ro`."
        for use in found.all:
            if handle is handles.SQLITE and sets_option(site, use):
                continue
            if use.action in handles.SQL_STATEMENTS:
                if not _is_query(project, use, is_read_only):
                    yield (
                        f"{_at(use)} may change the database or the connection. "
                        "Write through a connection of its own, and keep this one for SELECT."
                    )
            elif handle is handles.SQLITE and not _only_reads(handle, use):
                callees = project.flow.names(use.call.func) if use.call else set()
                if not callees & handles.SQL_READERS and use.action not in handle.options:
                    yield f"{_at(use)} may change the connection. Connect in each worker."


def _is_query(project: Project, use: HandleUse, is_read_only: bool) -> bool:
    """Even a read-only connection takes a PRAGMA, so unknown SQL must have its rows fetched."""
    calls = (last_name(each.func) for each in scope_of(use.node).calls)
    is_fetched = not _is_whole_statement(use) or any(name.startswith("fetch") for name in calls)
    loops = (getattr(each, "iter", None) for each in ast.walk(scope_of(use.node).node))
    is_fetched |= dotted(use.node) in map(dotted, filter(None, loops))
    may_be_unknown = is_read_only and use.action == "execute" and is_fetched
    return all(_QUERY.match(s) if s else may_be_unknown for s in _statements(project, use))


def _statements(project: Project, use: HandleUse) -> list[str]:
    call = use.call
    texts = patterns_of(project, call.args[0]) if call and call.args else [ANY]
    return ["" if text.startswith(ANY) else text for text in texts]


def _only_reads(handle: Handle, use: HandleUse) -> bool:
    if use.action in (PASSED, OTHER) or (use.action in handle.derives and not use.call):
        return False
    return use.action in _ALWAYS_ALLOWED | handle.reads or use.action in handle.derives


def _family_touches(
    project: Project, found: HandleUses, handle: Handle, sources: tuple[ast.expr, ...] = ()
) -> Iterator[tuple[Handle, HandleUses]]:
    """Of a handle, and of every handle that is derived from it, whether pickled or not."""
    yield handle, found
    for use in found.all:
        child, result = handle.derives.get(use.action), use.result
        # What a dataset's slice gives is an array, which the program may change as it likes.
        is_array = (
            isinstance(result, ast.Subscript) and sources and constant_key(result.slice) is None
        )
        if child and result and not is_array and result not in sources:
            yield from _family_touches(project, uses_of(project, result), child, (*sources, result))
