"""`lost-trail`: says where the search for faults stopped short, so that silence means something."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.gaps import Cause, Gap, watched
from fixit_pickle.analysis.flow.memo import SPARED
from fixit_pickle.analysis.flow.values import Step
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.scopes import Module, module_of
from fixit_pickle.engine.rule import Finding, Rule, Severity
from fixit_pickle.errors import counted

_MAX_NOTES = 3
_MORE_EFFORT = "`effort = 10` under [tool.fixit-pickle] in pyproject.toml follows more."
_ADVICE = "`fixit-pickle verify -- python YOUR_SCRIPT.py` runs the code, and sees what this can't."


def check(project: Project) -> Iterator[Finding]:
    """One note for each file that has such a place, and a few in all."""
    named = tuple(each.path for each in project.tree.skipped)
    places: dict[Module, tuple[ast.AST, str, Gap]] = {}
    for node, what, gap in _lost(project):
        is_named = gap.cause is Cause.UNREAD and gap.reason.startswith(named)
        if node and not is_named and not module_of(node).source.read_only:
            places.setdefault(module_of(node), (node, what, gap))
    shown, rest = list(places.values())[:_MAX_NOTES], list(places.values())[_MAX_NOTES:]
    for index, (node, what, gap) in enumerate(shown, 1):
        message = f"Not all of {what} was checked, as {gap.reason}."
        evidence = [Step(gap.node, "the trail is lost here")] if gap.node else []
        if rest and index == len(shown):
            message += f" Trails are lost in {counted(len(rest), 'more file')}."
            evidence += [Step(each, "and one from here") for each, _, _ in rest]
        advice = f"{_MORE_EFFORT} {_ADVICE}" if gap.reason is SPARED.reason else _ADVICE
        yield Finding(node, message, evidence, advice=advice)


def _lost(project: Project) -> Iterator[tuple[ast.AST | None, str, Gap]]:
    if project.memo.has_run_out:
        for step in project.startup.steps[:1] or project.crossings.active[:1]:
            yield step.node, "what workers get and run", SPARED
    for shipment, gap in project.pickling.gaps:
        yield shipment.node if shipment else gap.node, "what gets pickled here", gap
    if not project.pickling.sent_to_workers.gap and (lost := project.worker_code.reachable.gap):
        yield lost.node, "the code that workers run", lost
    for loader in project.crossings.active:
        if slot := loader.boundary.workers:
            lost = watched(partial(project.calls.argument, loader.invocation, slot)).gap
            if lost and lost.cause is Cause.LIMIT:
                yield loader.node, "what sets this loader's worker count", lost
    if lost := project.startup.by_module.gap:
        yield lost.node, "the code that starts processes", lost


RULE = Rule(
    name="lost-trail",
    summary="Name the places where the search for faults had to stop short.",
    check=check,
    order=100,
    severity=Severity.ADVICE,
    runs_with_others=True,
)
