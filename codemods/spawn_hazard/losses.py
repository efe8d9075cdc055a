"""What a forked worker inherits and a spawned one lacks, and the findings that hand it over."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fixit_pickle.analysis.flow.values import Step
from fixit_pickle.analysis.processes.inheritance import Variable
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.scopes import Module, module_of
from fixit_pickle.engine.decision import Declined, decide
from fixit_pickle.engine.rule import Finding, Fix

from ..carrying.decide import Handover, place_helper
from ..carrying.edit import hand_over

_DESCRIPTION = "worker_state.py copies it to each spawned worker, as it is when that worker starts."


class Loss(NamedTuple):
    finding: Finding
    # Adds what cures it, or raises Unsafe.
    cure: Callable[[Handover], None]


def lost_variable(
    project: Project,
    variable: Variable,
    reads: Sequence[ast.AST],
    node: ast.AST,
    message: str,
    starts: Iterable[Step] = (),
) -> Loss:
    finding = Finding(node, message, [Step(reads[0], "read in a worker"), *starts])
    return Loss(finding, lambda handover: handover.add(project, variable, reads))


def findings_for(project: Project, losses: Iterable[Loss]) -> Iterator[Finding]:
    """One fix for each file, so that its variables share a line."""
    handovers: dict[Module, Handover] = {}
    cured: dict[Module, list[Finding]] = {}
    for finding, cure in losses:
        trial = Handover()
        if isinstance(outcome := decide(partial(cure, trial)), Declined):
            yield replace(finding, advice=outcome.advice)
        elif trial:
            module = module_of(trial.users()[0])
            cure(handovers.setdefault(module, Handover()))
            cured.setdefault(module, []).append(finding)
    place_helper(project, list(handovers.values()))
    for module, findings in cured.items():
        fix = Fix(_DESCRIPTION, partial(hand_over, handovers[module]))
        yield from (replace(finding, fix=fix) for finding in findings)
