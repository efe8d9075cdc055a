"""Workers read the global `n` through code that none of their functions names."""

import pytest

from support.programs import assert_repaired
from support.trees import assert_untouched, rewrite
from support.workers import guarded, with_worker

GET = "def get(*_):\n    return n\n"
READ = "in_worker(read)"
GO = "in_worker(Rows().go)"


def rows(*members, returns):
    lines = [*members, f"def go(self):\n        return {returns}"]
    return "class Rows:\n" + "".join(f"    {line}\n" for line in lines)


def reading(expression, *top):
    return "\n".join([GET, *top, f"def read():\n    return {expression}\n"]), READ


SETS_SIZE = "def __init__(self):\n        self.size = n"
STEP = "class Step:\n    def __call__(self, *_):\n        return n"
SEEN = {
    "a list of functions": reading("[f() for f in steps]", "steps = [get]"),
    "a table's get": reading("steps.get('a')()", "steps = {'a': get}"),
    "a partial": reading("step()", "import functools", "step = functools.partial(get, 1)"),
    "a closure": reading("step()", "def wrap(f):\n    return lambda: f()", "step = wrap(get)"),
    "a list of objects": reading("[f() for f in steps]", STEP, "steps = [Step()]"),
    "a part of an object": reading(
        "chain.step()", STEP, "class Chain:\n    def __init__(s): s.step = Step()\nchain = Chain()"
    ),
    "a factory": reading("table[0]", "import collections", "table = collections.defaultdict(get)"),
    "a generator": reading("next(sizes)", "def count():\n    yield n", "sizes = count()"),
    "a default": (f"{GET}def read(f=get):\n    return f()", READ),
    "a decorator that is a class": reading(
        "scaled()",
        "class Scale:\n    def __init__(s, f): s.f = f\n    def __call__(s): return s.f() * n",
        "@Scale\ndef scaled():\n    return 1",
    ),
    "a lookup in its own module": reading(
        "getattr(sys.modules[__name__], 'g' + 'et')()", "import sys"
    ),
    "a library's hook": reading(
        "json.dumps(1j, cls=Encoder)",
        "import json\nclass Encoder(json.JSONEncoder):\n    def default(self, o): return n",
    ),
    "a class's table": (GET + rows("steps = [get]", returns="self.steps[0]()"), GO),
    "a property by call": (GET + rows("size = property(get)", returns="self.size"), GO),
    "a class's lambda": (rows("size = lambda self: n", returns="self.size()"), GO),
    "a patched method": (GET + rows(returns="self.size()") + "Rows.size = get", GO),
    "its own type": (rows(SETS_SIZE, returns="type(self)().size"), GO),
    "a class method": (
        rows(SETS_SIZE, "@classmethod", "def new(cls): return cls()", returns="self.new().size"),
        GO,
    ),
    "a task in a queue": (
        f"import multiprocessing\n{STEP}\ndef serve(tasks):\n    return tasks.get()()",
        "tasks = multiprocessing.Queue()\ntasks.put(Step())\nin_worker(serve, tasks)",
    ),
}
UNSEEN = {
    "eval": reading("eval('n')"),
    "globals": reading("globals().get('n')"),
    "subclasses": reading(
        "[each()() for each in Base.__subclasses__()]",
        "class Base: pass",
        STEP.replace("Step", "Step(Base)"),
    ),
    "a library's patch": reading("json.dumps(1)", "import json", "json.dumps = get"),
    "a method by its name": (
        "import operator\n" + rows(returns="n"),
        "in_worker(operator.methodcaller('g' + 'o'), Rows())",
    ),
}
SET = "n = len(open(__file__).read(9))\n"


@pytest.mark.parametrize(("top", "main"), SEEN.values(), ids=SEEN)
def test_it_is_handed_over(top, main):
    assert_repaired(guarded(f"n = 2\n{top}", SET + main))


@pytest.mark.parametrize(("top", "main"), UNSEEN.values(), ids=UNSEEN)
def test_a_new_guard_leaves_no_reader_with_the_old_value(top, main):
    assert_repaired(with_worker(f"from worker import in_worker\nn = 2\n{top}\n{SET}{main}\n"))


def test_a_new_guard_hands_over_nothing_for_a_function_that_the_script_only_calls():
    code = f"from worker import in_worker\nn = 2\n{GET}{SET}get()\nin_worker(abs, -1)\n"
    assert "worker_state.py" not in rewrite(with_worker(code))


@pytest.mark.parametrize(
    "top",
    [
        "def size(opt):\n    return opt.size\ndef read():\n    return size(config)",
        "def size(opt):\n    return opt.get()\ndef read():\n    return size(config)",
        "def read(opt=config):\n    return opt.size",
        "every = {'a': config}\ndef read():\n    return every['a'].size",
        "def read():\n    return vars(config)['size']",
    ],
)
def test_a_module_under_another_name(top):
    config = "size = 2\ndef get():\n    return size\n"
    assert_repaired(guarded(f"import config\n{top}", f"config.size = 9\n{READ}", config=config))


def test_another_object_s_attribute_is_not_the_module_s():
    top = "import config\ndef size(a, b):\n    return a.step, b.start\n"
    top += "def read():\n    return size(config, range(3))"
    assert_untouched(guarded(top, f"config.start = 9\n{READ}", config="start = step = 1\n"))
