"""Turn groups, declines and refused loads into findings."""

import ast
from collections.abc import Iterator

from fixit_pickle.analysis.flow.values import Instance, Step, origin, route
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import brief
from fixit_pickle.analysis.syntax.scopes import where
from fixit_pickle.engine.decision import Declined
from fixit_pickle.engine.rule import Finding, Fix, Severity

from . import trust
from .groups import Group, find_groups
from .iterators import iterators
from .loads import Load, find_loads, nodes_at, usage_of
from .main_classes import classes_of_main
from .objects import cores, is_state_dict
from .pairing import Pair, Pairing
from .saves import Save, find_saves

_PICKLED = "The file pickles code by name, and torch 2.6+ refuses to load it by default."


def check(project: Project) -> Iterator[Finding]:
    saves = find_saves(project) if project.mentioning("torch") else []
    is_plain = not any(save.entries or save.foreign for save in saves)
    pairing = Pairing(project, saves, find_loads(project, only_of_objects=is_plain))
    fixes: dict[Save, Fix] = {}
    if groups := find_groups(project, pairing):
        from .decide import plan_all

        for group, plan in plan_all(project, pairing, groups).items():
            if isinstance(plan, Fix):
                fixes |= dict.fromkeys(group.saves, plan)
            yield from _whole_saves(project, pairing, group, plan)
    found: dict[ast.AST, Finding] = {}
    refused: dict[ast.AST, trust.RefusedLoad] = {}
    for load, pairs in pairing.pairs_of.items():
        if finding := _half_migrated(project, load, pairs) or _cured(project, load, pairs, fixes):
            found.setdefault(load.node, finding)
        elif refusal := _refusal(project, load, [p for p in pairs if p.save not in fixes], pairs):
            refused.setdefault(load.node, refusal)
    yield from found.values()
    yield from trust.findings(project, [refused[node] for node in refused if node not in found])
    yield from classes_of_main(project, pairing)
    yield from iterators(project, saves)


def _whole_saves(
    project: Project, pairing: Pairing, group: Group, plan: Fix | Declined
) -> Iterator[Finding]:
    """One finding for each call of `torch.save`. It is an error once something fails by it."""
    for call in dict.fromkeys(save.node for save in group.saves if save.entries):
        saves = [save for save in group.saves if save.node is call]
        entries = list({entry.node: entry for save in saves for entry in save.entries}.values())
        names = " and ".join(f"the {e.role.value} `{brief(e.node, 32)}`" for e in entries[:3])
        is_average = entries[0].role is Role.EMA
        fault = "torch-ema 0.3 keeps weak references, which can't be pickled."
        first = entries[0].built[0]
        made = origin(first.value)
        loads = [load for save in saves for load in pairing.readers(save)]
        evidence = [*([Step(made, "built here")] if made else []), *route(first.step)]
        evidence += [Step(load.node, "loaded here") for load in loads]
        if isinstance(plan, Declined) and plan.node:
            evidence.append(Step(plan.node, "why it stays whole"))
        # A load that stays as it is gets a finding of its own.
        fails = isinstance(plan, Fix) and any(trust.is_restricted(project, each) for each in loads)
        yield Finding(
            call,
            f"{names[0].upper()}{names[1:]} {'are' if entries[1:] else 'is'} saved whole. "
            + (fault if is_average else _PICKLED),
            evidence,
            plan if isinstance(plan, Fix) else None,
            None if isinstance(plan, Fix) else plan.advice,
            Severity.ERROR if fails or is_average else Severity.ADVICE,
            "weakref" if is_average else "",
        )


def _cured(
    project: Project, load: Load, pairs: list[Pair], fixes: dict[Save, Fix]
) -> Finding | None:
    """A load that refuses what rides along with a state_dict, where the save can be repaired."""
    for save in (p.save for p in pairs if p.is_evident and p.save in fixes):
        if save.foreign and not save.entries and trust.is_restricted(project, load):
            message = trust.message(project, load, save.foreign[0].name)
            return Finding(load.node, message, _foreign_steps(save), fixes[save])
    return None


def _foreign_steps(save: Save) -> list[Step]:
    item = save.foreign[0]
    made = Step(origin(item.value) or item.node, "made here")
    value = item.value
    defined = [Step(value.cls.scope.node, "its class")] if isinstance(value, Instance) else []
    return [*defined, made, *route(item.step), Step(save.node, "saved here")]


def _refusal(
    project: Project, load: Load, unfixed: list[Pair], pairs: list[Pair]
) -> trust.RefusedLoad | None:
    if not trust.is_restricted(project, load):
        return None
    usage = usage_of(project, load.nodes[-1:])
    has_plain_source = any(not pair.save.entries for pair in pairs)
    for save, _, is_evident in sorted(unfixed, key=lambda pair: not pair.is_evident):
        remedy = f"The save at {where(save.node)} could not be migrated."
        for entry in save.entries:
            is_needed = usage_of(project, nodes_at(project, load, entry.keys)).needs_object
            if is_evident or is_needed or not has_plain_source:
                what = f"a whole {entry.role.value}"
                return trust.RefusedLoad(load, what, [Step(save.node, "saved here")], remedy)
        if save.foreign and is_evident:
            remedy += " Save plain dicts, lists, numbers and tensors there."
            return trust.RefusedLoad(load, save.foreign[0].name, _foreign_steps(save), remedy)
    if usage.needs_object and not usage.is_type_tested and not any(p.save.entries for p in pairs):
        use = [*usage.as_object, *usage.state_calls][0]
        remedy = "Its save was not found. Convert the file to a state_dict, and load that."
        return trust.RefusedLoad(
            load, "a whole object", [Step(use, "used as an object here")], remedy
        )
    return None


def _half_migrated(project: Project, load: Load, pairs: list[Pair]) -> Finding | None:
    """The save has gone over to a state_dict, and the load still expects an object."""
    if not pairs or any(pair.save.entries for pair in pairs):
        return None
    usage = usage_of(project, load.nodes[-1:])
    saves = [pair.save for pair in pairs if pair.is_evident]
    parts = usage.items.items() if saves else ()
    places = {None: usage} | {
        key: usage_of(project, nodes) for key, nodes in parts if key is not None
    }
    # One test may stand for all the objects of a checkpoint.
    if any(used.is_type_tested for used in places.values()):
        return None
    for save in saves:
        for key, used in (each for each in places.items() if each[1].needs_object):
            flow = save.flow if key is None else project.containers.item(save.flow, key)
            states = [core for core in cores(project, flow) if is_state_dict(core.value)]
            if states and len(states) == len(flow):
                made, use = origin(states[0].value), [*used.as_object, *used.state_calls][0]
                evidence = [Step(made or save.node, "a state_dict"), *route(states[0].step)]
                evidence += [Step(save.node, "saved here"), Step(use, "used as an object here")]
                return Finding(
                    load.node,
                    f"This load expects a whole object, but {where(save.node)} saves a state_dict.",
                    evidence,
                    advice="Build the object here, and pass what is loaded to its load_state_dict.",
                )
    return None
