"""How a rule decides on an edit: never on a partial answer, and at no cost to other findings."""

import ast
import os
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from ..analysis.flow.gaps import Cause, Gap, watched
from ..analysis.flow.values import Step
from ..editing.edits import Unsafe
from ..errors import Refusal, summary_of
from .rule import Finding, Fix

_T = TypeVar("_T")
_REMEDIES = {
    Cause.OUTSIDE: "Check what happens to it there, and make the change by hand.",
    Cause.UNREAD: "Repair or remove that file and run this again, or make the change by hand.",
    Cause.LIMIT: "Make the change by hand, and try it with `fixit-pickle verify`.",
}


class Declined(NamedTuple):
    advice: str
    # The code that stands in the way.
    node: ast.AST | None = None
    # True if nothing is known to stand in the way: the analysis could not tell.
    is_unsure: bool = False


def decide(plan: Callable[[], _T]) -> _T | Declined:
    """What `plan` returns, unless it raises Unsafe, crashes, or asks a question that has a gap."""
    try:
        answer = watched(plan)
    except Unsafe as reason:
        return Declined(str(reason), reason.node)
    except Refusal:
        raise
    except Exception as error:
        return Declined(f"Not rewritten: {crash_text(error)}")
    if gap := answer.gap:
        return Declined(f"Not rewritten: {gap_text(gap)}", gap.node, is_unsure=True)
    return answer.so_far


def decided(
    node: ast.AST, message: str, evidence: Sequence[Step], plan: Callable[[], Fix], kind: str = ""
) -> Finding:
    """A finding with the plan's fix, or else with the reason as its advice."""
    outcome = decide(plan)
    if isinstance(outcome, Declined):
        return Finding(node, message, evidence, advice=outcome.advice, kind=kind)
    return Finding(node, message, evidence, outcome, kind=kind)


def if_certain(plan: Callable[[], _T]) -> _T | None:
    """For a neater rewrite that has a safe alternative: None if it would rest on a gap."""
    answer = watched(plan)
    return None if answer.gap else answer.so_far


def gap_text(gap: Gap) -> str:
    return f"that it is safe can't be shown, as {gap}. {_REMEDIES[gap.cause]}"


def crash_text(error: Exception) -> str:
    if os.environ.get("FIXIT_PICKLE_DEBUG"):
        import traceback

        traceback.print_exception(error)
    return (
        f"the rule failed with {summary_of(error)}. That is a fault in the rule; "
        "FIXIT_PICKLE_DEBUG=1 prints the details for a bug report."
    )
