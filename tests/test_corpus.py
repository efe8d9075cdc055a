"""Each corpus repository gives its diff, and runs under each start method once it is rewritten."""

import re

import pytest

from fixit_pickle.engine.plan import make_plan
from fixit_pickle.output.patch import unified_diff
from fixit_pickle.source.settings import Settings
from support.corpus import CASES
from support.programs import START_METHODS, THOROUGH, USUAL_METHODS, ProgramFailed, output_of
from support.trees import findings, rewrite


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def printed_by(case, files, method):
    return output_of(files, method, case.run, case.before, case.files, may_be_warm=True).strip()


def assert_prints_its_output(case, files, *methods):
    for method in methods:
        assert printed_by(case, files, method) == case.stdout.strip(), method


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


@over(CASES)
def test_original_under_fork(case):
    """The stored output is what the program printed before, not just what a rewrite prints."""
    if case.fork_error:
        with pytest.raises(ProgramFailed, match=re.escape(case.fork_error)):
            output_of(case.files, "fork", case.run, case.before)
    elif case.fork_run:
        printed = output_of(case.files, "fork", case.fork_run, case.before)
        assert printed.strip()
        assert case.stdout.startswith(printed)
    else:
        assert_prints_its_output(case, case.files, "fork")


@over([case for case in CASES if case.expect == "untouched"])
def test_correct_code_runs_under_spawn(case):
    assert_prints_its_output(case, case.files, "spawn")


@over([case for case in CASES if case.expect == "fixed"])
def test_fails_before_and_runs_after(case):
    is_in_full = THOROUGH or not CASES.index(case) % 4
    try:
        if is_in_full:
            printed = output_of(case.files, "spawn", case.run, case.before, may_be_warm=True)
            assert printed.strip() != case.stdout.strip()
    except ProgramFailed as failure:
        assert str(failure).startswith("spawn:")
    methods = START_METHODS if is_in_full else USUAL_METHODS
    assert_prints_its_output(case, rewrite(case.files), *methods)


@over([case for case in CASES if case.expect == "unbroken"])
def test_trap_is_reported_or_still_runs(case):
    after = rewrite(case.files)
    paths = {place.path for f in findings(after) for place in (f.place, *f.evidence)}
    assert_prints_its_output(case, after, *(["fork"] if case.report in paths else USUAL_METHODS))
