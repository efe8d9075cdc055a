"""Each corpus repository gives its diff, and really runs under spawn once it is rewritten."""

import pytest

from fixit_pickle.engine.plan import make_plan
from fixit_pickle.output.patch import unified_diff
from fixit_pickle.source.settings import Settings
from support.corpus import CASES
from support.programs import ProgramFailed, output_of
from support.trees import findings, rewrite


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def prints_its_output(case, files, method):
    printed = output_of(files, method, case.run, case.before, original=case.files)
    return printed.strip() == case.stdout.strip()


@over(CASES)
def test_diff(case, request):
    plan = make_plan(case.repo, Settings())
    patch = unified_diff(plan.before, plan.after)
    if request.config.getoption("--update-corpus"):
        case.diff_path.unlink(missing_ok=True)
        if patch:
            case.diff_path.write_bytes(patch)
    assert patch.decode() == (case.diff_path.read_text("utf-8") if case.diff_path.exists() else "")
    # The plan reuses answers from before its edits; a fresh analysis must agree with it.
    assert list(plan.left) == findings(case.files | dict(plan.after))
    if case.expect == "untouched":
        assert not patch
    if case.expect != "unbroken":
        assert not plan.left


@over([case for case in CASES if case.expect == "fixed"])
def test_fails_before_and_runs_after(case):
    try:
        assert not prints_its_output(case, case.files, "spawn")
    except ProgramFailed as failure:
        assert str(failure).startswith("spawn:")
    assert prints_its_output(case, rewrite(case.files), "spawn")


@over([case for case in CASES if case.expect == "unbroken"])
def test_trap_is_reported_or_still_runs(case):
    after = rewrite(case.files)
    paths = {place.path for f in findings(after) for place in (f.place, *f.evidence)}
    assert prints_its_output(case, after, "fork" if case.report in paths else "spawn")
