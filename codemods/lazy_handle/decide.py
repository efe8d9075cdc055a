"""What the rewrite of some handles needs: properties, helper classes and where those go."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from fixit_pickle.analysis.flow.placement import Home, place_module
from fixit_pickle.analysis.library import handles
from fixit_pickle.analysis.library.handles import Family
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import assigned_expression, call_taking, root_name, start
from fixit_pickle.analysis.syntax.scopes import Module, module_of, scope_of
from fixit_pickle.engine.rule import Unsafe

from .accessor import Accessor, other_stores
from .layout import Layout
from .lookups import is_npz_path
from .sites import Site
from .uses import TEST

MODULE = "lazy_handles"
STAND_IN, SHORT_LMDB = "_StandIn", "_ReadOnlyLmdb"
_CLASSES = {
    Family.LMDB: "_LazyLmdb",
    Family.HDF5: "_LazyH5",
    Family.FILE: "_LazyFile",
    Family.LOCK: "_LazyLock",
    Family.DERIVED: "_Derived",
}
_THREAD_WORDS = ("Thread", "ThreadPool", "ThreadPoolExecutor")
_CONTAINER_ACTIONS = frozenset({"__getitem__", "__contains__", "__iter__", "__len__"})


class Helpers(NamedTuple):
    """The helper classes of one file, or of all the files that share a module."""

    classes: dict[Family | None, str]
    features: set[str]
    # None if they go into the file itself.
    home: Home | None
    users: list[Module]


class Property(NamedTuple):
    accessor: Accessor
    # The first store that goes through it.
    store: ast.Attribute
    families: set[Family | None]
    # What else assigns to the attribute.
    others: list[ast.AST]


class HandlePlan(NamedTuple):
    layouts: list[Layout]
    helpers: dict[Module, Helpers]
    properties: list[Property]
    # Imports whose only use is a call that a helper will make.
    spare_imports: list[ast.alias]


def helpers_for(project: Project, layouts: list[Layout]) -> dict[Module, Helpers]:
    """Files that can all import one module share it. A lone file keeps its own classes."""
    first = {module_of(n): n for n in sorted((e.site.node for e in layouts), key=start)[::-1]}
    homes = place_module(project, MODULE, [*first.values()], lambda _: False) if first else {}
    paths = {
        m: homes[n].path for m, n in first.items() if n in homes and not homes[n].is_either_way
    }
    found = {}
    for module, node in first.items():
        users = [each for each in paths if paths[each] == paths.get(module)] or [module]
        here = [each for each in layouts if module_of(each.site.node) in users]
        features = set(_features(here, layouts, users))
        classes: dict[Family | None, str] = {
            family: name
            for family, name in _CLASSES.items()
            if any(e.site.handle.family is family for e in here)
        }
        if Family.LMDB in classes and features.isdisjoint(
            ("locks", "close", "databases", "max_dbs")
        ):
            classes[Family.LMDB] = SHORT_LMDB
        if any(each.is_stand_in for each in here):
            classes[None] = STAND_IN
        found[module] = Helpers(classes, features, homes[node] if users[1:] else None, users)
    return found


def _features(here: list[Layout], layouts: list[Layout], users: list[Module]) -> Iterator[str]:
    sites = [each.site for each in here]
    kinds = [site.handle for site in sites]
    loads = [site for site in sites if site.handle is handles.NPZ]
    standing = [(e.site.handle, t.action) for e in here if e.is_stand_in for t in e.site.uses.all]
    if any(action in _CONTAINER_ACTIONS for _, action in standing):
        yield from ("container", "truth")
    # Only these are false once closed.
    if (handles.HDF5, TEST) in standing or (handles.HDF5_MEMBER, TEST) in standing:
        yield "truth"
    calls = [each.site.node for each in here if each.site.handle is handles.LMDB]
    databases = [each for each in layouts if each.site.handle is handles.LMDB_DATABASE]
    readers = {module_of(use.node) for each in here for use in each.site.uses.all}
    wanted = {
        "context": any(action == "__enter__" for _, action in standing),
        # Code that goes through an object's attributes may pick the handles by their class.
        "class": any(
            m.mentions("isinstance") and (m.mentions("vars") or m.mentions("__dict__"))
            for m in users
        ),
        "close": any(each.closes for each in here),
        "closed": any(map(_may_be_found_closed, sites)),
        "loaded": not all(is_npz_path(each.project, each.node) for each in loads),
        "field": any(s.handle is handles.HDF5_MEMBER and _may_be_changed_field(s) for s in sites),
        "options": any(each.options for each in here),
        "databases": bool(databases),
        "nested": any(call_taking(node) for each in databases for node in each.wanted_lazy),
        "snapshot": handles.LMDB_TRANSACTION in kinds,
        "archive": handles.ZIP in kinds or handles.NPZ in kinds,
        "creates": any("readonly=True" not in ast.unparse(call) for call in calls),
        "locks": not all(map(_is_read_only_without_locks, calls)),
        "threads": any(each.mentions(word) for each in readers for word in _THREAD_WORDS),
    }
    yield from filter(wanted.__getitem__, wanted)
    yield from (w for w in ("max_dbs", "core", "swmr", "uri") if any(m.mentions(w) for m in users))


def _may_be_found_closed(site: Site) -> bool:
    actions = {use.action for use in site.uses.all} if site.handle is handles.HDF5 else set()
    return "close" in actions and not actions.isdisjoint((TEST, "id"))


def _may_be_changed_field(site: Site) -> bool:
    """`table["label"]` is an array, if `table` is no group but a dataset."""
    if all(each.handle is handles.HDF5 for each in site.sources):
        return False
    changes = site.project.mutations.of_value(site.node, ())
    return bool(changes.so_far or changes.gap)


def _is_read_only_without_locks(call: ast.expr) -> bool:
    if not isinstance(call, ast.Call) or len(call.args) > 1:
        return False
    return {"readonly=True", "lock=False"} <= set(map(ast.unparse, call.keywords))


def plan_for(project: Project, layouts: list[Layout], helpers: dict[Module, Helpers]) -> HandlePlan:
    # An expression that may hold several handles is rewritten once, for all of them.
    forms: dict[ast.expr, bool] = {}
    for layout in layouts:
        for node in {use.node for use in layout.options}:
            if forms.setdefault(node, layout.is_stand_in) != layout.is_stand_in:
                raise Unsafe(f"Set the option on line {node.lineno} right after each open.")
    opened = (e.site for e in layouts if e.site.handle.family in (Family.LMDB, Family.HDF5))
    replaced = set(filter(None, (root_name(site.node) for site in opened)))
    owners = ((name, scope_of(name).owner_of(name.id)) for name in replaced)
    aliases = {b for name, owner in owners if owner for b in owner.bindings[name.id]}
    spare = [
        alias
        for alias in sorted(aliases, key=start)
        if isinstance(alias, ast.alias) and set(project.references.reads(alias)) <= replaced
    ]
    return HandlePlan(layouts, helpers, list(_properties(project, layouts)), spare)


def _properties(project: Project, layouts: list[Layout]) -> Iterator[Property]:
    by_accessor: dict[Accessor, dict[ast.Attribute, Layout]] = {}
    for layout in layouts:
        for store, accessor in layout.stores.items():
            by_accessor.setdefault(accessor, {})[store] = layout
    for accessor, own in by_accessor.items():
        family = project.classes.family(accessor.cls)
        related = {
            other: stores
            for other, stores in by_accessor.items()
            if other.name == accessor.name and other.cls in family
        }
        if any(each.backing != accessor.backing for each in related):
            raise Unsafe(f"A class related to `{accessor.cls.name}` uses `_{accessor.name}`.")
        if any(each.cls in project.classes.mro(accessor.cls)[1:] for each in related):
            continue
        stores = {store: layout for each in related.values() for store, layout in each.items()}
        others = other_stores(project, accessor, set(stores))
        others += [s for s in stores if isinstance(assigned_expression(s), ast.IfExp)]
        families = {layout.site.handle.family for layout in stores.values()}
        yield Property(accessor, min(own, key=start), families, others)
