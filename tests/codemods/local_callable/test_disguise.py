"""What may tell a plain partial from a closure gets a subclass that passes for one."""

import pytest

from fixit_pickle.analysis import project
from support.programs import assert_repaired, output_of
from support.trees import assert_declined, rewrite
from support.workers import guarded, with_worker

RULE = "local-callable"
PROGRAM = """
import functools, inspect
from worker import in_worker
def scaled(k):
    {define}
    step.label = k
    return step
def show(steps):
    return [(each.label, each.__name__, each(1), inspect.signature(each)) for each in steps]
if __name__ == "__main__":
    in_worker(show, [scaled(2), scaled(3)])
"""


@pytest.mark.parametrize(
    "define", ["step = lambda x: x * k", "step = lambda x: x", "def step(x):\n        return x * k"]
)
def test_each_keeps_its_name_and_its_own_attributes(define):
    assert_repaired(with_worker(PROGRAM.format(define=define)), RULE)


@pytest.mark.parametrize(
    "use",
    [
        "inspect.isfunction(step)",
        "step.args = 1",
        "step.__annotations__",
        "isinstance(step, functools.partial)",
        "functools.wraps(step)",
    ],
)
def test_what_would_see_through_it_holds_it_back(use):
    program = PROGRAM.format(define=f"step = lambda x: x * k; {use}")
    assert_declined(with_worker(program), RULE, "sets `")


def test_a_plain_function_has_its_name_anyway():
    program = PROGRAM.format(define="step = lambda x: x").replace("step.label = k", "")
    assert "_Closure" not in rewrite(with_worker(program), RULE)["train.py"]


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


@pytest.mark.parametrize(
    "main",
    [
        "in_worker(lambda steps: [getattr(s, '__name__', '?') for s in steps], [scaled(2)])",
        "hooks = []\nfor _ in 'ab':\n    hook = doubled()\n    if hook not in hooks:\n"
        "        hooks.append(hook)\nin_worker(len, hooks)",
        "in_worker(len, {doubled(): 1, doubled(): 2})",
    ],
)
def test_a_name_in_a_string_and_an_identity_are_kept(main):
    top = """
        def scaled(k):
            def step(x):
                return x * k
            return step
        def doubled():
            return lambda x: x * 2
    """
    assert_repaired(guarded(top, main), RULE)


@pytest.mark.parametrize("use", ["inspect.getfullargspec(step)", "hasattr(step, 'func')"])
def test_what_sees_through_a_partial_is_reported(use):
    top = "import inspect\ndef scaled(k):\n    step = lambda x: x * k\n"
    top += f"    {use}\n    return step\n"
    assert_declined(guarded(top, "in_worker(scaled(2), 1)"), RULE, "needs a real function")
