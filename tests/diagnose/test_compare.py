"""`verify --compare`."""

import multiprocessing  # noqa: F401

import numpy as np
import pytest

from fixit_pickle.diagnose.probe import fingerprint
from support.diagnosis import at, only_problem, verified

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


def compared(value, top="", main="pass"):
    return verified(PROGRAM.format(value=value, top=top, main=main), compare=True)


def test_a_stale_global_shows_only_in_a_comparison():
    program = PROGRAM.format(value="index * SCALE", top="", main="SCALE = 10")
    assert verified(program)["outcome"] == "passed"
    report = verified(program, compare=True)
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
        ("os.mkdir('run')", "under fork, did not pass"),
        ("mp.Process(target=int).start(); raise SystemExit", "delivered anything"),
    ],
)
def test_nothing_to_compare_is_no_success(main, why):
    report = compared("index", main=main)
    assert (report["outcome"], report["comparison"]) == ("unverified", None)
    assert why in report["message"]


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
