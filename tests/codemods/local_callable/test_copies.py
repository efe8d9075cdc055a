"""A deep copy shares what a closure reads. It would not share what a partial binds."""

import pytest

from support.programs import assert_repaired
from support.trees import assert_declined

PROGRAM = """
import copy
import multiprocessing
import random
from types import SimpleNamespace
class Rows:
    def __init__(self, step):
        self.step = step
class Job:
    def __init__(self, rows):
        self.rows = rows
def work(rows):
    print(rows.step(1), flush=True)
def main():
    seen, options, rng = [], SimpleNamespace(size=2), random.Random(0)
    class Step:
        def __call__(self, x):
            return x * options.size
    rows = Rows({step})
    other = {copy}
    {later}
    print(other.step(3), seen, flush=True)
    process = multiprocessing.Process(target=work, args=(rows,))
    process.start()
    process.join()
if __name__ == "__main__":
    main()
"""


def program(step, copy="copy.deepcopy(rows)", later="pass"):
    return PROGRAM.format(step=step, copy=copy, later=later)


@pytest.mark.parametrize("copy", ["copy.deepcopy(rows)", "copy.deepcopy(Job(rows)).rows"])
@pytest.mark.parametrize(
    ("step", "later"),
    [
        ("lambda x: seen.append(x)", "pass"),
        ("lambda x: rng.random()", "pass"),
        ("lambda x: x * options.size", "options.size = 5"),
    ],
)
def test_what_changes_must_stay_shared(step, copy, later):
    assert_declined(program(step, copy, later), "local-callable", "deep-copies")


def test_a_local_class_stays_where_it_can_share():
    assert_repaired(program("Step()", later="options.size = 5"), "local-callable")


def test_what_never_changes_may_be_copied():
    assert_repaired(program("lambda x: x * options.size"), "local-callable")


@pytest.mark.parametrize("copy", ["copy.copy(rows)", "copy.deepcopy(Rows(abs))"])
def test_other_copies_do_not_matter(copy):
    assert_repaired(
        program("lambda x: x * options.size", copy, "options.size = 5"), "local-callable"
    )


MAKER = """
class Maker:
    def __init__(self):
        self.size = 1
        self.step = lambda x: x * self.size
        self.size = 2
    def grow(self):
        {}
"""


def test_an_attribute_counts_if_it_is_set_after_construction():
    files = program("(maker := Maker()).step", later="maker.grow()")
    assert_declined(MAKER.format("self.size = 5") + files, "local-callable", "deep-copies")
    assert_repaired(MAKER.format("pass") + files, "local-callable")
