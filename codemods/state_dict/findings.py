"""Turn groups, declines and refused loads into findings."""

import ast
from collections.abc import Iterable, Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import Step, origin, route
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import brief
from fixit_pickle.editing.text import Unsafe
from fixit_pickle.engine.decision import Declined, decide
from fixit_pickle.engine.rule import Finding, Fix, Severity

from . import trust
from .contents import classes_of_main, foreign_in, iterators
from .groups import Group, find_groups
from .loads import Load, find_loads, nodes_at, usage_of
from .migration import Migration, Planner
from .objects import Decline, cores, is_loaded, is_state_dict, where
from .pairing import Pair, Pairing
from .paths import best_match
from .rewrite import write
from .saves import Entry, Save, find_saves

_PICKLED = "The file pickles code by name, and torch 2.6+ refuses to load it by default."
_BY_HAND = (
    "To migrate it by hand, save `.state_dict()` together with what it leaves out, and rebuild "
    "the object at every load."
)


def check(project: Project) -> Iterator[Finding]:
    if not project.mentioning("torch"):
        return
    saves = find_saves(project)
    is_plain = not any(save.entries or any(foreign_in(project, save)) for save in saves)
    pairing = Pairing(project, saves, find_loads(project, only_of_objects=is_plain))
    planner = Planner(project, pairing)
    migrated: set[Entry] = set()
    for group in find_groups(project, pairing):
        plan = decide(partial(_plan, planner, group))
        if isinstance(plan, Fix):
            migrated.update(group.entries)
        yield from _whole_saves(project, group, plan)
    saved_again = _saved_again(project, pairing, migrated)
    for call, source in {save.node: source for save, source in saved_again.items()}.items():
        yield Finding(
            call,
            "An object that was loaded whole is saved whole again. " + _PICKLED,
            [Step(source, "loaded here")],
            advice=f"Not rewritten: it comes out of the file that {where(source)} loads, so how to "
            f"build it is unknown. {_BY_HAND}",
            severity=Severity.ADVICE,
        )
    broken: dict[ast.AST, Finding] = {}
    refused: dict[ast.AST, trust.Refusal] = {}
    for load in pairing.loads:
        pairs = pairing.pairs_of[load]
        if found := _half_migrated(project, load, pairs):
            broken.setdefault(load.node, found)
        elif refusal_at_load := _refusal(project, load, pairs, migrated, saved_again):
            refused.setdefault(load.node, refusal_at_load)
    yield from broken.values()
    yield from trust.findings(project, list(refused.values()))
    yield from classes_of_main(
        project, [p for p in pairing.pairs if migrated.isdisjoint(p.save.entries)]
    )
    yield from iterators(project, saves)


def _saved_again(project: Project, pairing: Pairing, migrated: set[Entry]) -> dict[Save, ast.expr]:
    """Saves of an object that only a load supplies. If that load is migrated, they follow."""
    found = {}
    for save in (each for each in pairing.saves if not each.entries):
        if any(foreign_in(project, save)):
            continue
        for source in (origin(value) for value in save.others if is_loaded(value)):
            assert isinstance(source, ast.expr)
            usage = usage_of(project, [source])
            is_migrated = any(
                source in (load.node, *nodes_at(project, load, entry.keys))
                for load, pairs in pairing.pairs_of.items()
                for pair in pairs
                for entry in migrated.intersection(pair.save.entries)
            )
            if usage.as_object and not usage.is_type_tested and not is_migrated:
                found[save] = source
    return found


def _plan(planner: Planner, group: Group) -> Fix:
    try:
        migration = planner.plan(group)
    except Decline as refusal:
        raise Unsafe(f"Not rewritten: {refusal}. {_BY_HAND}", refusal.node) from refusal
    return Fix(_describe(migration), partial(write, migration))


def _whole_saves(project: Project, group: Group, plan: Fix | Declined) -> Iterator[Finding]:
    """One finding for each call of `torch.save`. It is an error once something fails by it."""
    for call in dict.fromkeys(entry.save.node for entry in group.entries):
        entries = list({e.node: e for e in group.entries if e.save.node is call}.values())
        names = " and ".join(f"the {e.role.value} `{brief(e.node, 32)}`" for e in entries[:3])
        is_plural = len(entries) > 1
        if entries[0].role is Role.EMA:
            fault = "torch-ema 0.3 keeps weak references, which can't be pickled."
        else:
            fault = _PICKLED
        first = entries[0].built[0]
        made = origin(first.value)
        evidence = [*([Step(made, "built here")] if made else []), *route(first.step)]
        evidence += [Step(p.load.node, "loaded here") for p in group.pairs if p.save.node is call]
        if isinstance(plan, Declined) and plan.node:
            evidence.append(Step(plan.node, "why it stays whole"))
        loads = (pair.load for pair in group.pairs if pair.save.node is call)
        # A load that stays as it is gets a finding of its own.
        fails = isinstance(plan, Fix) and any(trust.is_restricted(project, each) for each in loads)
        yield Finding(
            call,
            f"{names[0].upper()}{names[1:]} {'are' if is_plural else 'is'} saved whole. {fault}",
            evidence,
            plan if isinstance(plan, Fix) else None,
            None if isinstance(plan, Fix) else plan.advice,
            Severity.ERROR if fails or entries[0].role is Role.EMA else Severity.ADVICE,
        )


def _describe(migration: Migration) -> str:
    group = migration.group
    is_average = group.entries[0].role is Role.EMA
    parts = ["Save the average's fields as a dict." if is_average else "Save a state_dict instead."]
    averages = migration.averages or migration.averages_in_checkpoint
    if migration.restorations or migration.state_reads or averages:
        parts.append("Each load takes that form, and still takes older files that hold the object.")
    if any(not any(entry in read.entries for read in group.reads) for entry in group.entries):
        parts.append(
            "Nothing in this repository reads the object back: readers elsewhere must change, "
            "to build it and call load_state_dict."
        )
    if sizes := sorted({size for each in migration.restorations for size in each.sizes}):
        names = ", ".join(f"`{size}`" for size in sizes)
        parts.append(f"A run that loads a new file needs the same {names}, or fails with an error.")
    return " ".join(parts)


def _refusal(
    project: Project,
    load: Load,
    pairs: list[Pair],
    migrated: set[Entry],
    saved_again: Iterable[Save],
) -> trust.Refusal | None:
    if not trust.is_restricted(project, load):
        return None
    usage = usage_of(project, load.nodes[-1:])
    has_plain_source = any(not pair.save.entries for pair in pairs)
    for save, _, is_evident, _ in sorted(pairs, key=lambda pair: not pair.is_evident):
        for entry in (each for each in save.entries if each not in migrated):
            is_needed = usage_of(project, nodes_at(project, load, entry.keys)).needs_object
            if is_evident or is_needed or not has_plain_source:
                what = f"a whole {entry.role.value}"
                remedy = f"The save at {where(save.node)} could not be migrated."
                return trust.Refusal(load, what, [Step(save.node, "saved here")], remedy)
    for save, _, is_evident, _ in pairs:
        for foreign in foreign_in(project, save) if is_evident else ():
            remedy = "Save plain dicts, lists, numbers and tensors instead"
            remedy += ", such as `vars(args)`." if "Namespace" in foreign.name else "."
            return trust.Refusal(load, foreign.name, foreign.evidence, remedy)
    if usage.needs_object and not usage.is_type_tested and not any(p.save.entries for p in pairs):
        use = [*usage.as_object, *usage.state_calls][0]
        remedy = "Its save was not found. Convert the file to a state_dict, and load that."
        for save in saved_again:
            if any(best_match(save.patterns, pattern) for pattern in load.patterns):
                remedy = f"The save at {where(save.node)} could not be migrated."
        evidence = [Step(use, "used as an object here")]
        return trust.Refusal(load, "a whole object", evidence, remedy)
    return None


def _half_migrated(project: Project, load: Load, pairs: list[Pair]) -> Finding | None:
    """The save has gone over to a state_dict, and the load still expects an object."""
    if not pairs or any(pair.save.entries for pair in pairs):
        return None
    usage = usage_of(project, load.nodes[-1:])
    for save in (pair.save for pair in pairs if pair.is_evident):
        places = [(save.flow, usage)] + [
            (project.containers.item(save.flow, key), usage_of(project, nodes))
            for key, nodes in usage.items.items()
            if key is not None
        ]
        # One test may stand for all the objects of a checkpoint.
        if any(used.is_type_tested for _, used in places):
            continue
        for flow, used in places:
            states = [core for core in cores(project, flow) if is_state_dict(core.value)]
            if states and len(states) == len(flow) and used.needs_object:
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
