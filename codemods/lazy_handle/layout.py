"""How the code around each handle gets from its lazy form to the open one.

Where a handle goes straight into an attribute, a property opens it, and every reader still gets
the library's own object. Anywhere else (in a list, an argument, a closure) it gets a stand-in.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from fixit_pickle.analysis.flow.values import origin
from fixit_pickle.analysis.library import handles
from fixit_pickle.analysis.library.handles import Family
from fixit_pickle.analysis.processes.pickling import Held
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import assigned_expression, call_taking, last_name, parent
from fixit_pickle.analysis.syntax.scopes import module_of, scope_of, where
from fixit_pickle.engine.rule import Unsafe

from .accessor import Accessor, accessor_for
from .obstacles import sets_option
from .sites import Site, is_only
from .uses import OTHER, PASSED, HandleUse

# A stand-in forwards members and a few special methods, and these are not among them.
_NEEDS_THE_HANDLE = (PASSED, OTHER, "__call__", "__setitem__", "__class__")


@dataclass
class Layout:
    site: Site
    is_stand_in: bool = False
    # The `self.name = ...` targets that take the lazy handle.
    stores: dict[ast.Attribute, Accessor] = field(default_factory=dict)
    # Reads of a local variable that holds the lazy handle, other than by those stores.
    local_reads: list[ast.expr] = field(default_factory=list)
    # The expressions that must give the lazy handle and not the open one.
    wanted_lazy: list[ast.expr] = field(default_factory=list)
    # The uses of a stand-in that need the open handle itself.
    wanted_open: list[ast.expr] = field(default_factory=list)

    @property
    def closes(self) -> list[HandleUse]:
        """An lmdb environment is shared, so closing it goes through the lazy handle."""
        is_shared = self.site.handle.family is Family.LMDB
        return [t for t in self.site.uses.all if is_shared and t.action == "close"]

    @property
    def options(self) -> list[HandleUse]:
        return [use for use in self.site.uses.all if sets_option(self.site, use)]

    def accessor_read_by(self, node: ast.expr) -> Accessor | None:
        name = node.attr if isinstance(node, ast.Attribute) else None
        return next((each for each in self.stores.values() if each.name == name), None)


def lay_out(project: Project, group: list[Site], everything: list[Site]) -> list[Layout]:
    """`everything` is all the sites being rewritten: one expression may hold any of them."""
    layouts = {site: Layout(site) for site in group}
    for layout in layouts.values():
        layout.wanted_lazy = _wanted_lazy(layout, group)
        layout.is_stand_in = not _fits_accessor(project, layout, everything)
    # One expression gives all the sources of a derived handle, so they must look alike.
    while mixed := [s for s in group if len({layouts[e].is_stand_in for e in s.sources}) > 1]:
        for source in mixed[0].sources:
            layouts[source].is_stand_in = True
    for layout in layouts.values():
        if layout.is_stand_in:
            layout.stores, layout.local_reads = {}, []
            _prepare_stand_in(project, layout, group)
    return list(layouts.values())


def _wanted_lazy(layout: Layout, group: list[Site]) -> list[ast.expr]:
    site = layout.site
    receivers = [each.receiver for each in group if site in each.sources and each.receiver]
    calls = [each.node for each in group if each.sources]
    arguments = [t.node for t in site.uses.all if call_taking(t.node) in calls]
    if arguments and site.handle is not handles.LMDB_DATABASE:
        raise Unsafe(f"It is an argument at {where(arguments[0])}. Open both in each worker.")
    return [*receivers, *arguments, *(use.node for use in (*layout.closes, *layout.options))]


def _fits_accessor(project: Project, layout: Layout, everything: list[Site]) -> bool:
    """Fills in the layout's stores and local reads on the way."""
    site = layout.site
    carriers: list[ast.expr] = [site.node]
    target = _sole_target(site.node)
    if isinstance(target, ast.Name):
        function = scope_of(target)
        if not function.is_function or function.bindings.get(target.id) != [target]:
            return False
        carriers = project.references.reads(target)
        if any(scope_of(read).function is not function for read in carriers):
            return False
    for node in carriers:
        store = _sole_target(node)
        accessor = accessor_for(project, store) if store else None
        if accessor and isinstance(store, ast.Attribute):
            layout.stores[store] = accessor
        elif node is not site.node:
            layout.local_reads.append(node)
        elif node not in layout.wanted_lazy:
            return False
    if any(p.held is not Held.ATTRIBUTE or p.place not in layout.stores for p in site.pickled):
        return False
    if _shares_attribute_across_files(project, layout, everything):
        return False
    return all(
        node in carriers
        or (layout.accessor_read_by(node) and is_only(project.flow.values(node), everything))
        for node in layout.wanted_lazy
    )


def _sole_target(node: ast.expr) -> ast.expr | None:
    """The `x` of `x = node`; for an attribute, also of `x = node if a else b` and `x, y = ...`."""
    owner = parent(node)
    if isinstance(owner, ast.IfExp) and owner.test is not node:
        target = _sole_target(owner)
        return target if isinstance(target, ast.Attribute) else None
    if isinstance(owner, ast.Tuple):
        targets = getattr(_sole_target(owner), "elts", ())
        paired = (t for t in targets if assigned_expression(t) is node)
        return next((t for t in paired if isinstance(t, ast.Attribute)), None)
    if isinstance(owner, ast.AnnAssign) and owner.value is node:
        return owner.target
    return owner.targets[0] if isinstance(owner, ast.Assign) and len(owner.targets) == 1 else None


def _shares_attribute_across_files(project: Project, layout: Layout, sites: list[Site]) -> bool:
    """Each file has its own helper classes, which a property in another cannot test for."""
    for accessor in layout.stores.values():
        family = project.classes.family(accessor.cls)
        for store in _attribute_places(sites):
            if store.attr == accessor.name and module_of(store) is not accessor.cls.module:
                if scope_of(store).owner_class in family:
                    return True
    return False


def _attribute_places(sites: list[Site]) -> Iterator[ast.Attribute]:
    for site in sites:
        yield from (p.place for p in site.pickled if isinstance(p.place, ast.Attribute))


def _prepare_stand_in(project: Project, layout: Layout, group: list[Site]) -> None:
    site = layout.site
    if gap := site.uses.found.gap:
        raise Unsafe(
            f"It is not kept in a plain attribute, and a stand-in may not do, as {gap}. "
            "Keep its path instead, and open it in the class that reads it."
        )
    for use in site.uses.all:
        if use.action in _NEEDS_THE_HANDLE and use.node not in layout.wanted_lazy:
            values = project.flow.values(use.node)
            if _is_sent(project, use) or any(origin(v) is not site.node for v in values):
                raise Unsafe(
                    f"It is not kept in a plain attribute, and `{use.code}` at "
                    f"{where(use.node)} needs the library's own object. "
                    "Keep its path instead, and open it in the class that reads it."
                )
            layout.wanted_open.append(use.node)
    for use in layout.options:
        if not is_only(project.flow.values(use.node), group):
            raise Unsafe(f"Set the option at {where(use.node)} right after opening it.")


def _is_sent(project: Project, use: HandleUse) -> bool:
    """Whether the call that takes the handle is what gets it pickled."""
    return bool(use.call and last_name(use.call.func) == "setattr") or any(
        use.node is each.place or (use.call is not None and use.call is each.shipment.node)
        for each in project.pickling.all
        if each.held in (Held.SENT, Held.ARGUMENT)
    )
