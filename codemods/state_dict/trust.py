"""Loads that torch 2.6+ refuses, and the opt-in edit that lets them through."""

import ast
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from fixit_pickle.analysis.flow.values import Step, constants
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.scopes import module_of
from fixit_pickle.engine.rule import Finding, Fix

from .loads import Load

_DESCRIPTION = (
    "Pass weights_only=False wherever torch knows that keyword, as --trust-checkpoints asks. "
    "These loads can now run any code that is in the file, as they could before torch 2.6."
)
_BY_HAND = "If you trust the file, pass `weights_only=False`, which lets it run code."
_FLAG = (
    "If you trust these files, `apply --trust-checkpoints` adds `weights_only=False`, "
    "which lets a file run code."
)


def is_restricted(project: Project, load: Load) -> bool:
    """Whether the load may run with `weights_only=True`."""
    calls, invocation = project.calls, load.invocation
    if any(map(project.mentioning, facts.ALLOW_LISTING)):
        return False
    given = calls.argument(invocation, facts.WEIGHTS_ONLY).flow
    if given:
        return list(constants(given)) == [True] * len(given)
    return not calls.argument(invocation, facts.PICKLE_MODULE).flow


class RefusedLoad(NamedTuple):
    load: Load
    what: str
    evidence: list[Step]
    # What a person can do without trusting the file.
    remedy: str


def findings(project: Project, refusals: list[RefusedLoad]) -> Iterator[Finding]:
    """Trusting is one decision, so its edits share one commit."""
    if not refusals:
        return
    from .edit import trust_all

    calls = [call for each in refusals if (call := _editable_call(project, each.load))]
    fix = Fix(_DESCRIPTION, partial(trust_all, calls), 1, "Trust the checkpoints that are loaded")
    for load, what, evidence, remedy in refusals:
        found = partial(Finding, load.node, message(project, load, what), evidence)
        if load.node not in calls:
            yield found(advice=f"{remedy} {_BY_HAND}")
        elif project.settings.trust_checkpoints:
            yield found(fix)
        else:
            yield found(advice=f"{remedy} {_FLAG}")


def message(project: Project, load: Load, what: str) -> str:
    refuser = "torch 2.6+ refuses by default"
    if project.calls.argument(load.invocation, facts.WEIGHTS_ONLY).flow:
        refuser = "`weights_only=True` refuses"
    return f"This load reads {what}, which {refuser} (UnpicklingError)."


def _editable_call(project: Project, load: Load) -> ast.Call | None:
    call = load.node
    if not isinstance(call, ast.Call) or module_of(call).source.is_notebook:
        return None
    # Another caller of the same helper may pass the keyword through `**kwargs`.
    is_given = project.calls.argument(load.invocation._replace(frame=None), facts.WEIGHTS_ONLY).flow
    is_open = any(keyword.arg is None for keyword in call.keywords)
    is_direct = facts.LOAD in project.flow.names(call.func) and bool(call.args or call.keywords)
    return call if is_direct and not is_given and not is_open else None
