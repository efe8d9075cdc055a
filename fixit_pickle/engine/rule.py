"""What a rule is, and what it returns."""

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from ..analysis.flow.values import Step
from ..analysis.project import Project
from ..editing.editor import Editor
from ..editing.edits import Unsafe

__all__ = ["Finding", "Fix", "Rule", "Severity", "Unsafe"]


class Severity(StrEnum):
    # The program fails, or its results change.
    ERROR = "error"
    ADVICE = "advice"


@dataclass(frozen=True, eq=False)
class Fix:
    """Taken whole or not at all. Findings that must be fixed together share one Fix."""

    # One or two sentences for the commit message: what changes.
    description: str
    # May raise `Unsafe`, which withdraws the fix.
    edit: Callable[[Editor], None]
    # A rule's fixes of a later stage get commits of their own, after the earlier ones.
    stage: int = 0
    # The commit's subject, if not the rule's.
    subject: str | None = None


@dataclass(frozen=True)
class Finding:
    node: ast.AST
    message: str
    evidence: Sequence[Step] = ()
    fix: Fix | None = None
    # Why there is no fix, and what a person can do.
    advice: str | None = None
    # If not the rule's.
    severity: Severity | None = None
    # For `explain`: which of the rule's faults it is, or the library call that made the object.
    kind: str = ""


@dataclass(frozen=True)
class Rule:
    """Registered in the entry-point group `fixit_pickle.rules`. It does no I/O."""

    name: str
    summary: str
    check: Callable[[Project], Iterable[Finding]]
    # How a commit's subject begins; the file's name follows.
    subject: str = "Make objects picklable"
    # Rules run from low to high.
    order: int = 50
    # The errors that it cures, as Python prints them.
    errors: tuple[str, ...] = ()
    # One file, and what this rule alone makes of it. A test holds them to that.
    before: str = ""
    after: str = ""
    one_commit: bool = False
    severity: Severity = Severity.ERROR
    # It runs with any selection of rules, unless it is ignored.
    runs_with_others: bool = False
    # Its fixes make files editable, so `check` shows the other rules those files as fixed.
    prepares: bool = False
