"""The findings for modules that get pickled, and the choice of a rewrite for each."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from fixit_pickle.analysis.flow.values import Instance
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.processes.pickling import Held, Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import brief
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, module_of
from fixit_pickle.engine.decision import Declined, decide, if_certain
from fixit_pickle.engine.rule import Finding, Fix, Unsafe

from .carriers import carriers
from .decide import can_define_state, can_move_to_class
from .edit import define_state, move_to_class, wrap
from .modules import name_of, transport_for
from .transport import Transport


@dataclass(eq=False)
class _Place:
    """An attribute store, or else an expression that hands modules on."""

    node: ast.AST
    modules: list[Pickled]
    carriers: list[ast.expr]
    transport: Transport = Transport.IMPORT
    fix: Fix | None = None
    advice: str | None = None

    @property
    def store(self) -> ast.Attribute | None:
        is_attribute = all(each.held is Held.ATTRIBUTE for each in self.modules)
        node = self.node
        return node if is_attribute and isinstance(node, ast.Attribute) else None

    @property
    def owner(self) -> Scope | None:
        """The one class whose objects get the attribute."""
        if not self.store:
            return None
        if method := method_of_self(self.store.value):
            return method.owner_class
        holders = [each.holder and each.holder.value for each in self.modules]
        classes = {each.cls.scope if isinstance(each, Instance) else None for each in holders}
        return classes.pop() if len(classes) == 1 else None


def module_findings(project: Project, modules: list[Pickled]) -> Iterator[Finding]:
    places = _places(project, modules)
    for place in places:
        transport = decide(partial(_travel, project, place))
        if isinstance(transport, Declined):
            place.advice = transport.advice
        else:
            place.transport = transport
    # A module has one class, so all its places must agree on what a worker gets.
    synced = {
        m.value for p in places if p.transport is Transport.IMPORT_AND_COPY for m in p.modules
    }
    for place in places:
        if place.transport is Transport.COPY and any(
            each.value in synced for each in place.modules
        ):
            place.transport = Transport.IMPORT_AND_COPY
    _choose_fixes(project, [place for place in places if not place.advice])
    for place in places:
        first = place.modules[0]
        message = f"`{brief(place.node)}` holds {name_of(first.value)}, which can't be pickled."
        yield Finding(place.node, message, first.steps(), place.fix, place.advice, kind="module")


def _places(project: Project, modules: list[Pickled]) -> list[_Place]:
    places: dict[ast.AST, _Place] = {}
    for each in modules:
        found = carriers(project, each)
        if found == []:
            continue
        node = each.place if each.held is Held.ATTRIBUTE or not found else found[0]
        node = node or each.shipment.node
        place = places.setdefault(node, _Place(node, [], []))
        place.modules.append(each)
        place.carriers += [carrier for carrier in found or () if carrier not in place.carriers]
    return list(places.values())


def _uses(project: Project, place: _Place) -> list[ast.expr]:
    starts = [place.store] if place.store else place.carriers
    return [use for each in starts for use in project.uses.of_itself(each).in_repository()]


def _travel(project: Project, place: _Place) -> Transport:
    uses = _uses(project, place)
    transport = transport_for(project, place.modules, uses)
    kinds = {each.shipment.kind for each in place.modules}
    if transport is Transport.IMPORT_AND_COPY and kinds & {Kind.PICKLE, Kind.CHECKPOINT}:
        raise Unsafe(
            "It has both code and settings, and loading the pickle would have to overwrite the "
            "settings. Keep the values that the object needs, not the module."
        )
    return transport


def _choose_fixes(project: Project, places: list[_Place]) -> None:
    by_class: dict[Scope, list[_Place]] = {}
    wrapped = []
    for place in places:
        store, cls = place.store, place.owner
        if (
            store
            and place.transport is Transport.IMPORT
            and if_certain(partial(can_move_to_class, project, store))
        ):
            description = "The module becomes a class attribute, which is not pickled."
            place.fix = Fix(description, partial(move_to_class, store))
        elif (
            store
            and cls
            and if_certain(partial(can_define_state, project, cls, store.attr, place.transport))
        ):
            by_class.setdefault(cls, []).append(place)
        else:
            wrapped.append(place)
    # A file that needs a wrapper anyway is simpler with that alone.
    has_wrapper = {(module_of(place.node), place.transport) for place in wrapped}
    for cls, group in by_class.items():
        attributes = {place.store.attr: place.transport for place in group if place.store}
        is_uniform = all(p.store and attributes[p.store.attr] is p.transport for p in group)
        # One `__getstate__` would hide another in the same family.
        is_alone = not any(c is not cls and c in by_class for c in project.classes.family(cls))
        is_needless = all(
            p.transport is Transport.COPY and (cls.module, p.transport) in has_wrapper
            for p in group
        )
        if is_uniform and is_alone and not is_needless:
            ways = " ".join(dict.fromkeys(place.transport.value for place in group))
            fix = Fix(
                f"`{cls.name}` gets a `__getstate__`. {ways}",
                partial(define_state, cls, attributes),
            )
            for place in group:
                place.fix = fix
        else:
            wrapped += group
    for place in wrapped:
        if place.carriers:
            place.fix = Fix(place.transport.value, partial(wrap, place.carriers, place.transport))
        else:
            place.advice = "Pass the values that the worker needs, or the module's name, instead."
