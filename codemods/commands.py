"""Each rule as a command for `python -m libcst.tool codemod`.

That tool hands over one file at a time, in several processes, but a rule needs the whole project as
it was. So the plan is made once, when the tool has parsed its arguments.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import libcst as cst
from libcst.codemod import CodemodCommand, CodemodContext, SkipFile

from fixit_pickle.engine.plan import Plan
from fixit_pickle.engine.selection import plan_path
from fixit_pickle.errors import Refusal

# The tool passes over a file with this mark, unless it is told otherwise.
_GENERATED = b"@" + b"generated"


class Outcome(NamedTuple):
    """What becomes of one file."""

    # Its bytes before and after, if it changes.
    change: tuple[bytes, bytes] | None
    # The modules that it will import, and that must be added.
    added: dict[Path, bytes]
    warnings: list[str]


class RuleCommand(CodemodCommand):
    RULE: ClassVar[str]

    def __init__(
        self, context: CodemodContext, outcomes: dict[Path, Outcome] | None = None
    ) -> None:
        super().__init__(context)
        self.outcomes = outcomes

    @classmethod
    def add_args(cls, arg_parser: argparse.ArgumentParser) -> None:
        parse = arg_parser.parse_args

        def parse_and_plan(arguments: Sequence[str]) -> argparse.Namespace:
            given = parse(arguments)
            try:
                given.outcomes = cls.outcomes_of(given.path, is_dry=given.unified_diff is not None)
            except Refusal as refusal:
                arg_parser.error(str(refusal))
            return given

        # The tool has no other hook that runs once, and knows the paths.
        parser: Any = arg_parser
        parser.parse_args = parse_and_plan

    @classmethod
    def outcomes_of(cls, paths: Sequence[str], is_dry: bool) -> dict[Path, Outcome]:
        if len(paths) != 1:
            raise Refusal("give one folder or file: fixes are planned for it as a whole")
        plan = plan_path(
            Path(paths[0]), [cls.RULE], approve=lambda c: all(map(_is_handled, c.before.values()))
        )
        return _outcomes(plan, is_dry)

    def transform_module_impl(self, tree: cst.Module) -> cst.Module:
        if not self.context.filename:
            raise SkipFile("a rule needs the project around a file, which standard input lacks")
        path = Path(self.context.filename).resolve()
        outcomes = (
            self.outcomes_of([str(path)], is_dry=False) if self.outcomes is None else self.outcomes
        )
        change, added, warnings = outcomes.get(path, Outcome(None, {}, []))
        for warning in warnings:
            self.warn(warning)
        if not change:
            return tree
        if tree.bytes != change[0]:
            raise SkipFile("it has changed since the fixes were planned")
        for module, data in added.items():
            if not module.exists():
                module.write_bytes(data)
        return cst.parse_module(change[1])


def _is_handled(data: bytes) -> bool:
    """Whether the tool will write a file exactly. If not, no part of its commit is made."""
    try:
        return _GENERATED not in data and cst.parse_module(data).bytes == data
    except (cst.ParserSyntaxError, SyntaxError, ValueError, RecursionError):
        return False


def _outcomes(plan: Plan, is_dry: bool) -> dict[Path, Outcome]:
    before, after = plan.before, plan.after
    found = {path: Outcome((before[path], after[path]), {}, []) for path in before}
    for commit in plan.commits:
        for new, user in ((n, u) for n in commit.added for u in commit.before if u in found):
            if is_dry:
                found[user].warnings.append(f"this change also adds {new}")
            else:
                found[user].added[plan.root / new] = after[new]
    for finding in plan.left:
        outcome = found.setdefault(finding.place.path, Outcome(None, {}, []))
        outcome.warnings.append(f"line {finding.place.line}: {finding.message} {finding.advice}")
    return {(plan.root / path).resolve(): outcome for path, outcome in found.items()}


class LocalCallable(RuleCommand):
    RULE, DESCRIPTION = "local-callable", "Hoist lambdas and local definitions that get pickled."


class LazyHandle(RuleCommand):
    RULE, DESCRIPTION = "lazy-handle", "Open a database, file or lock once per process."


class MainGuard(RuleCommand):
    RULE, DESCRIPTION = "main-guard", "Guard a script that starts processes on import."


class WorkerCount(RuleCommand):
    RULE, DESCRIPTION = "worker-count", "Let the environment override a fixed worker count."


class StateDict(RuleCommand):
    RULE, DESCRIPTION = "state-dict", "Save state_dicts in place of whole objects."


class StoredValue(RuleCommand):
    RULE, DESCRIPTION = "stored-value", "Make stored modules, views and iterators picklable."


class SpawnHazard(RuleCommand):
    RULE, DESCRIPTION = "spawn-hazard", "Hand workers the globals and settings of their parent."
