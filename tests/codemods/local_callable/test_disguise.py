"""What may tell a plain partial from a closure gets a subclass that passes for one."""

import pytest

from fixit_pickle.analysis import project
from support.programs import assert_repaired, output_of
from support.trees import assert_declined, rewrite
from support.workers import with_worker

RULE = "local-callable"
PROGRAM = """
import inspect
from worker import in_worker
def scaled(k):
    {define}
    step.label = k
    return step
def show(steps):
    return [(each.label, each.__name__, each(1), inspect.signature(each)) for each in steps]
if __name__ == "__main__":
    in_worker(show, [scaled(2), scaled(3)])
    {more}
"""


@pytest.mark.parametrize(
    "define", ["step = lambda x: x * k", "step = lambda x: x", "def step(x):\n        return x * k"]
)
def test_each_keeps_its_name_and_its_own_attributes(define):
    assert_repaired(with_worker(PROGRAM.format(define=define, more="")), RULE)


def test_a_repository_that_asks_for_real_functions_is_left_alone():
    program = PROGRAM.format(define="step = lambda x: x", more="inspect.isfunction(show)")
    assert_declined(with_worker(program), RULE, "sets `label`")


def test_past_a_lost_trail_it_may_be_used_as_a_function_in_any_way(monkeypatch):
    monkeypatch.setattr(project, "_fuel_for", lambda _: 0)
    hops = "".join(f"    f{n + 1} = f{n}\n" for n in range(60))
    files = {
        "train.py": "import copy, multiprocessing\ndef main(k):\n"
        "    f0 = lambda self=None: print(k, flush=True)\n"
        "    worker = multiprocessing.Process(target=f0)\n    worker.start()\n    worker.join()\n"
        f"{hops}    f60.seen = copy.deepcopy(f60) is f60\n"
        "    type('Job', (), {'run': f60})().run()\n    print(f60.seen, f60.__name__)\n"
        "if __name__ == '__main__':\n    main(3)\n"
    }
    assert output_of(rewrite(files, RULE), "spawn") == "3\n3\nTrue <lambda>\n"
