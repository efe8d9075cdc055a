"""A deep copy shares what a closure reads. It would not share what a plain partial binds."""

import pytest

from support.programs import assert_repaired
from support.trees import findings, rewrite

PROGRAM = """
import copy
import functools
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


def is_shared(files):
    return "_SharedPartial(" in rewrite(files, "local-callable")["train.py"]


@pytest.mark.parametrize("copy", ["copy.deepcopy(rows)", "copy.deepcopy(Job(rows)).rows"])
@pytest.mark.parametrize(
    ("step", "later"),
    [
        ("lambda x: seen.append(x)", "pass"),
        ("lambda x: rng.random()", "pass"),
        ("lambda x, store=[seen][0]: store.append(x)", "pass"),
        ("functools.partial(lambda x, y: x * options.size, y=0)", "options.size = 5"),
        ("lambda x: x * options.size", "options.size = 5"),
    ],
)
def test_what_changes_must_stay_shared(step, copy, later):
    assert_repaired(program(step, copy, later), "local-callable")


def test_so_must_what_an_unknown_library_may_change():
    files = program("lambda x: x * options.size", later="reprlib.aRepr.repr_instance(options, 1)")
    assert is_shared("import reprlib" + files)


def test_a_file_that_does_not_parse_may_copy_it():
    files = {"train.py": program("lambda x: seen.append(x)", "rows").replace("import copy", "")}
    assert not is_shared(files)
    assert is_shared(files | {"old.py": "import copy, train\nprint copy.deepcopy(train.Rows)\n"})


def test_later_rules_see_through_it():
    files = program("lambda x: seen.append(x) or next(numbers)").replace(
        "    class Step", "    numbers = (n for n in range(9))\n    class Step"
    )
    assert [each.rule for each in findings(rewrite(files, "local-callable"))] == ["stored-value"]


def test_a_local_class_stays_where_it_can_share():
    assert_repaired(program("Step()", later="options.size = 5"), "local-callable")


def test_what_never_changes_may_be_copied():
    assert not is_shared(program("lambda x: x * options.size"))


@pytest.mark.parametrize("copy", ["copy.copy(rows)", "copy.deepcopy(Rows(abs))"])
def test_other_copies_do_not_matter(copy):
    assert not is_shared(program("lambda x: x * options.size", copy, "options.size = 5"))


MAKER = """
class Maker:
    def __init__(self):
        self.size = 1
        self.step = lambda x: x * self.size
        self.size = 2
    def grow(self):
        {}
"""


def test_a_copy_goes_on_reading_the_original_self():
    files = program("(maker := Maker()).step", later="maker.grow()")
    assert_repaired(MAKER.format("self.size = 5") + files, "local-callable")


def test_asdict_copies_deeply_too():
    copy = "Rows(dataclasses.asdict(Box(rows.step))['step'])"
    box = "import dataclasses\n@dataclasses.dataclass\nclass Box:\n    step: object\n"
    assert_repaired(box + program("lambda x: seen.append(x)", copy), "local-callable")


MODEL = """
import torch
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.temperature = 2
        self.gain = torch.nn.Parameter(torch.ones(1))
        self.scale = lambda x: x * self.{}
    def forward(self, x):
        return self.scale(x)
def work(net):
    print(net(torch.ones(1)).item(), flush=True)
if __name__ == "__main__":
    net = Net()
    {}
    process = torch.multiprocessing.Process(target=work, args=(net,))
    process.start()
    process.join()
"""


@pytest.mark.parametrize(
    ("read", "then"),
    [
        ("gain", "print(torch.func.functional_call(net, {'gain': torch.zeros(1)}, 1))"),
        (
            "temperature",
            "mean = torch.optim.swa_utils.AveragedModel(net); net.temperature = 3; print(mean(1))",
        ),
    ],
)
def test_torch_swaps_a_parameter_and_copies_a_model(read, then):
    assert_repaired(MODEL.format(read, then), "local-callable")
