"""What `verify` learns from runs under fork."""

import multiprocessing
import pickle
import sys

import numpy as np
import pytest

from fixit_pickle.diagnose import verification
from fixit_pickle.diagnose.comparison import Comparison, NotCompared
from fixit_pickle.diagnose.probe import fingerprint
from fixit_pickle.diagnose.problems import Cause, Kind, Line
from support.diagnosis import at, only_problem, options, verified
from support.trees import write_files

PROGRAM = """
    import multiprocessing as mp
    import os
    import random

    SCALE = 1
    {top}

    def load(index):
        return {{'index': index, 'value': ({value})}}

    if __name__ == '__main__':
        {main}
        print(list(mp.Pool(1).imap(load, range(3))))
"""


def compared(value, top="", main="pass", compare=True):
    return verified(PROGRAM.format(value=value, top=top, main=main), compare=compare)


def test_a_stale_global_shows_only_in_a_comparison():
    program = PROGRAM.format(value="index * SCALE", top="", main="SCALE = 10")
    assert verified(program)["outcome"] == "passed"
    report = verified(program, compare=None)
    problem = only_problem(report)
    assert report["comparison"] == {"batches": 3, "equal": False}
    assert (problem["message"], at(problem["place"])) == (
        "Batch 2 from Pool call 1 differs.",
        "train.py:13",
    )
    assert problem["error"] == "fork:  batch['value'] = 10\nspawn: batch['value'] = 1"


def test_randomness_is_seeded_alike():
    report = compared("random.random(), list({'a', 'b', 'c', 'd'}), object()")
    assert (report["outcome"], report["comparison"]) == ("passed", {"batches": 3, "equal": True})


def test_a_table_that_each_worker_draws_again_differs():
    report = compared("TABLE", top="TABLE = random.random()")
    assert only_problem(report)["kind"] == "different-batches"


def test_a_program_that_never_repeats_itself_is_not_blamed():
    report = compared("os.urandom(8)")
    assert report["outcome"] == "unverified"
    assert "two runs under fork" in report["message"]


@pytest.mark.parametrize(
    ("main", "why"),
    [
        ("mp.set_start_method('spawn')", "never forked"),
        ("assert mp.get_start_method() == 'spawn'", "did not get as far"),
        ("mp.Process(target=int).start(); raise SystemExit", "delivered anything"),
    ],
)
def test_nothing_to_compare_is_no_success(main, why):
    report = compared("index", main=main)
    assert (report["outcome"], report["comparison"]) == ("unverified", None)
    assert why in report["message"]


def test_by_default_what_cannot_be_compared_passes_and_says_so():
    report = compared("os.urandom(8)", compare=None)
    assert (report["outcome"], report["not_compared"]) == ("passed", "not-repeatable")
    assert "Works" not in report["message"]


def test_a_platform_without_fork(monkeypatch):
    monkeypatch.setattr(multiprocessing, "get_all_start_methods", lambda: ["spawn"])
    assert compared("index", compare=None)["not_compared"] == "no-fork"
    assert only_problem(compared("1 / 0", compare=None))["cause"] == "unknown"
    assert only_problem(compared("index", main="1 / 0", compare=None))["cause"] == "other"


def test_each_run_starts_without_the_files_of_the_one_before():
    report = compared("index", main="os.mkdir('run'); open('run/log', 'x').close()")
    assert report["comparison"] == {"batches": 3, "equal": True}


@pytest.mark.parametrize(
    ("value", "main", "cause", "rule"),
    [
        ("os.no_such_thing", "pass", "other", None),
        ("late", "late = 1; del late", "other", None),
        ("index", "import no_such_module", "other", None),
        ("SCALE['a']", "SCALE = {'a': 1}", "spawn", "spawn-hazard"),
        ("late", "late = 1", "spawn", "spawn-hazard"),
        ("SCALE['a']", "SCALE = {}", "unknown", None),
    ],
)
def test_spawn_is_blamed_only_for_what_fork_does_not_share(value, main, cause, rule):
    report = compared(value, main=main, compare=None)
    assert (only_problem(report)["cause"], only_problem(report)["rule"]) == (cause, rule)
    assert ("under fork too" in report["message"]) == (cause == "other")


@pytest.fixture
def after_change(tmp_path, monkeypatch):
    """The verdict on one program, with the baseline of another."""

    def verdict(before, after):
        monkeypatch.chdir(write_files(tmp_path, PROGRAM.format(top="", **before)))
        command, chosen = [sys.executable, "train.py"], options(compare=None)
        baseline = pickle.loads(pickle.dumps(verification.record_baseline(command, chosen)))
        write_files(tmp_path, PROGRAM.format(top="SCALE = 10; import sys\n    pass", **after))
        runs = []
        chosen = verification.Options(limits=chosen.limits, announce=runs.append)
        result = verification.verify(command, chosen, baseline)
        assert runs == ["spawn"]
        return result

    return verdict


def test_a_baseline_vouches_for_a_repair(after_change):
    main = "os.mkdir('run'); open('run/log', 'x').close()"
    original = {"value": "index * SCALE", "main": f"SCALE = 10; {main}"}
    verdict = after_change(original, original | {"main": main})
    assert (verdict.outcome, verdict.comparison) == ("passed", Comparison(3, None))


def test_a_baseline_shows_a_repair_that_changed_the_results(after_change):
    program = {"value": "index * SCALE", "main": "pass"}
    assert [each.kind for each in after_change(program, program).problems] == [
        Kind.DIFFERENT_BATCHES
    ]


def test_a_baseline_knows_a_program_that_never_repeats_itself(after_change):
    program = {"value": "os.urandom(8)", "main": "pass"}
    assert after_change(program, program).comparison is NotCompared.NOT_REPEATABLE


def test_a_baseline_knows_an_old_crash_on_a_new_line(after_change):
    program = {"value": "index", "main": "import no_such_module"}
    (problem,) = after_change(program, program).problems
    assert (problem.cause, problem.place) == (Cause.OTHER, Line("train.py", 13))


class Sample:
    def __init__(self, value):
        self.value, self.itself = value, self


@pytest.mark.parametrize(
    "make",
    [
        lambda x: np.array([0] * 5000 + [x] + [0] * 5000),
        lambda x: np.zeros((x, 6 // x)),
        lambda x: np.array([{"a": x}, None], dtype=object),
        lambda x: [0] * 1000 + [x],
        lambda x: [0] * x,
        lambda x: {x, "a"},
        lambda x: "a" * 1000 + str(x) + "a" * 1000,
        np.float32,
        Sample,
    ],
)
def test_a_fingerprint_tells_values_apart(make, monkeypatch):
    monkeypatch.setattr(fingerprint, "SETTINGS", {"compare": True})
    first, same, other = (fingerprint.of("", 0, make(x), [])["leaves"] for x in (1, 1, 2))
    assert first == same != other
