"""Classes and functions that a worker makes again, and captures that need a little help."""

import textwrap

import pytest

from support.programs import assert_repaired
from support.trees import as_files, assert_declined, findings, rewrite
from support.workers import with_worker

RULE = "local-callable"
COUNT = "def count(steps):\n    return len(dict.fromkeys(steps))\n"
BASES = "class A:\n    tag = 'a'\nclass B:\n    tag = 'b'\n"


def program(body, top=""):
    """`body` is that of main()."""
    main = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    head = f"import collections, functools\nfrom worker import in_worker\n{textwrap.dedent(top)}"
    return with_worker(f"{head}\ndef main():\n{main}\nif __name__ == '__main__':\n    main()\n")


REPAIRED = {
    "factory that is called twice": program(
        "in_worker(tags, [tagged(A, 2)(), tagged(B, 3)()])",
        BASES
        + textwrap.dedent("""
        def tagged(base, times):
            class Tagged(base):
                def __call__(self):
                    return self.tag * times, isinstance(self, A)
            return Tagged
        def tags(rows):
            return [row() for row in rows]
        """),
    ),
    "class amid other work, with a lambda and slots": program(
        """
        import math
        base = {'a': A, 'b': B}['b']
        twice = lambda text: text * 2
        # The rows of one split.
        class Rows(base):
            __slots__ = ('n',)
            def __call__(self):
                '''Two
                lines.'''
                return twice(self.tag), math.floor(self.n), type(self).__name__
        rows = Rows()
        rows.n = 2.5
        in_worker(rows)
        """,
        BASES,
    ),
    "objects that share their class": program(
        "cls = listed(list)\nin_worker(same, cls([1]), cls([2]))",
        """
        def listed(base):
            class Listed(base):
                pass
            return Listed
        def same(a, b):
            return type(a) is type(b), a + b
        """,
    ),
    "the class itself is sent": program(
        "cls = preset(Rows, 3)\nin_worker(build, cls, cls(1))",
        """
        class Rows:
            def __init__(self, a, b):
                self.total = a + b
        def preset(base, *args):
            class Preset(base):
                __init__ = functools.partialmethod(base.__init__, *args)
            return Preset
        def build(cls, made):
            return cls(4).total, made.total, type(made) is cls
        """,
    ),
    "namedtuple type of chosen fields, kept on an object": program(
        "in_worker(Buffer(['a']).first)",
        "class Buffer:\n    def __init__(self, names):\n"
        "        self.row = collections.namedtuple('Row', names)\n"
        "    def first(self):\n        return self.row(1)\n",
    ),
    "type() with a method that captures": program(
        "in_worker(third, with_index(list))",
        """
        def with_index(cls):
            def __getitem__(self, i):
                return cls.__getitem__(self, i), i
            return type('Indexed', (cls,), {'__getitem__': __getitem__})
        def third(cls):
            return cls('abc')[2], [name for name in vars(cls) if name[:2] != '__']
        """,
    ),
    "type() with methods in a variable": program(
        "in_worker(first, indexed(Rows()))",
        """
        class Rows:
            def __getitem__(self, i):
                return i * 2
        def indexed(rows):
            plain = rows.__getitem__
            def get(self, i):
                return plain(i), i
            methods = {'__getitem__': get}
            return type('Indexed', (Rows,), methods)()
        def first(rows):
            return rows[1]
        """,
    ),
    "classes on an optional library": program(
        "in_worker(len, as_torch([1, 2]))",
        """
        def as_torch(rows):
            from torch.utils.data import Dataset
            class Base(Dataset):
                def __len__(self):
                    return len(self.rows)
            class Rows(Base):
                def __init__(self, rows):
                    self.rows = rows
            return Rows(rows)
        """,
    ),
    "local namedtuple": program(
        "Row = collections.namedtuple('Row', 'a b')\nin_worker(repr, Row(1, 2))"
    ),
    "misnamed namedtuple": program(
        "in_worker(repr, Row(1))", "Row = collections.namedtuple('row', 'a')"
    ),
    "namedtuple from a dict's keys": program(
        "d = {'a': 1}\nin_worker(repr, collections.namedtuple('Flags', d.keys())(**d))"
    ),
    "namedtuple type kept on an object": program(
        "in_worker(Buffer().first)",
        "class Buffer:\n    def __init__(self):\n"
        "        self.row = collections.namedtuple('Row', field_names=['a'])\n"
        "    def first(self):\n        return self.row(1)\n",
    ),
    "type()": program(
        "in_worker(tag, type('Both', (B, A), {'n': 2})())",
        BASES + "def tag(x):\n    return x.tag * x.n\n",
    ),
    "recursive function under lru_cache": program(
        """
        first = 2
        @functools.lru_cache(maxsize=None)
        def fib(n):
            return first if n < 2 else fib(n - 1) + fib(n - 2)
        print(fib(3), fib.cache_info().hits, flush=True)
        in_worker(fib, 80)
        """
    ),
    "wrapper under wraps": program(
        "in_worker(name_and_value, doubled(abs))",
        """
        def doubled(function):
            @functools.wraps(function)
            def wrapper(*args):
                return 2 * function(*args)
            return wrapper
        def name_and_value(function):
            return function.__name__, function(-1)
        """,
    ),
    "name that one branch assigns": program(
        "for flip in (True, False):\n    in_worker(make(flip), 2)",
        """
        def make(flip):
            if flip:
                sign = -1
            return lambda x: x * sign if flip else x
        """,
    ),
    "one field of an object with a log": program(
        """
        options = types.SimpleNamespace(scale=3, log=open('log', 'w'))
        in_worker(lambda x: x * options.scale, 2)
        options.log.write('done')
        """,
        "import types",
    ),
}


@pytest.mark.parametrize("files", REPAIRED.values(), ids=REPAIRED)
def test_prints_the_same_under_spawn(files):
    assert_repaired(files, RULE)


def test_a_name_that_has_been_read_needs_no_first_value():
    body = "if A:\n    k = 1\nprint(k)\nin_worker(lambda: k)"
    assert "None" not in rewrite(program(body, BASES), RULE)["train.py"]


def test_a_field_that_changes_later_is_not_bound():
    body = """
        options = types.SimpleNamespace(scale=3, log=open('log', 'w'))
        scaled = lambda x: x * options.scale
        options.scale = 4
        in_worker(scaled, 2)
        """
    assert ", options)" in rewrite(program(body, "import types"), RULE)["train.py"]


DECLINED = {
    "class attribute that changes": (
        "base = A\nclass C(base):\n    seen = []\nC.seen.append(1)\nin_worker(repr, C())",
        "changes `seen`",
    ),
    "the class goes into a file": (
        "import pickle\nbase = A\nclass C(base):\n    pass\npickle.dumps(C())",
        "by name",
    ),
    "class that a helper sets": (
        "C = type('C', (), {})\nsetattr(C, 'k', 1)\nin_worker(C)",
        "changes the class",
    ),
    "counter on the class": (
        "class C:\n    n = 0\n    def __init__(self):\n        type(self).n += 1\n"
        "in_worker(repr, C())",
        "runs each time",
    ),
    "capture that `finally` sets": (
        "def make():\n    k = 1\n    try:\n        return lambda: k\n    finally:\n        k = 2\n"
        "in_worker(make())",
        "assigned again",
    ),
    "class body that draws": (
        "import random\nbase = A\nclass C(base):\n    k = random.random()\nin_worker(repr, C())",
        "Each worker would run",
    ),
    "cache of random results": (
        "import random\n@functools.lru_cache()\ndef f(n):\n"
        "    return random.random()\nf(1)\nin_worker(f, 1)",
        "the parent has cached",
    ),
}


@pytest.mark.parametrize(("body", "reason"), DECLINED.values(), ids=DECLINED)
def test_declines(body, reason):
    assert_declined(program(body, BASES), RULE, reason)


def test_a_namedtuple_that_is_named_by_keyword_is_found_by_pickle():
    top = "Row = collections.namedtuple(typename='Row', field_names='a b')"
    files = program("in_worker(repr, Row(1, 2))", top)
    assert rewrite(files, RULE) == as_files(files)
    assert_repaired(program("in_worker(repr, Row(1, 2))", top.replace("='Row'", "='R'")), RULE)


MODEL = """
    inner = torch.nn.Linear(1, 1)
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = inner
        def forward(self, x):
            return {}(x)
    in_worker(repr, Net())
    """


def test_a_local_model_takes_what_only_its_constructor_reads():
    after = assert_repaired(program(MODEL.format("self.layer"), "import torch"), RULE)
    assert "def __init__(self, inner)" in after["train.py"]


def test_a_local_model_gets_no_new_part():
    assert_repaired(program(MODEL.format("inner"), "import torch"), RULE)


def test_equal_lambdas_share_a_function_however_they_are_spaced():
    body = "in_worker(None or (lambda x : x), 1)\nin_worker(lambda x: x, 2)"
    after = rewrite(program(body), RULE)["train.py"]
    assert after.count("def _identity") == 1
    assert "in_worker(None or _identity, 1)" in after


def test_exec_may_move_if_it_has_a_namespace_of_its_own():
    body = "code = 'x = 2'\ndef run():\n    names = {}\n    exec(code, names)\n"
    body += "    return names.get('x')\nin_worker(run)"
    assert_repaired(program(body), RULE)
    assert_declined(program(body.replace("names = {}", "names = None")), RULE, "`exec`")


@pytest.mark.parametrize("steps", ["{'a': []}", "types.SimpleNamespace(a=[])"])
def test_a_list_that_grows_inside_its_holder(steps):
    part = "steps['a']" if steps[0] == "{" else "steps.a"
    body = f"steps = {steps}\n{part} += [lambda: 1]\nin_worker(len, {part})"
    assert_repaired(program(body, "import types"), RULE)


def test_a_global_would_not_know_the_class_that_is_made_again():
    top = f"{BASES}def tagged(base):\n    class Tagged(base):\n        pass\n    return Tagged\n"
    top += "Row = tagged(A)\ndef is_row(x):\n    return isinstance(x, Row)\n"
    assert_declined(program("in_worker(is_row, Row())", top), RULE, "would not know a copy")


def test_equal_lambdas_stay_apart_as_keys():
    assert_repaired(program("in_worker(count, [lambda: 1 for _ in 'ab'])", COUNT), RULE)


def test_a_loop_variable_goes_to_processes_that_end_within_the_pass():
    top = """
    import multiprocessing
    def run_all(work):
        started = [multiprocessing.Process(target=work) for _ in range(1)]
        for process in started:
            process.start()
        [process.join() for process in started]
    """
    body = "for split in 'ab':\n    def work():\n        print(split)\n    run_all(work)"
    assert_repaired(program(body, top), RULE)


def test_a_function_that_is_made_again_gets_its_globals():
    top = "N = 1\ndef make():\n    @functools.lru_cache()\n    def load(x):\n        return x + N\n"
    top += "    return load\n"
    assert_repaired(program("global N\nN = 5\nin_worker(make(), 1)", top))


def test_a_default_that_converts_a_literal():
    body = "def make(size=int(1e2)):\n    return size\nin_worker(make, 3)\nin_worker(make)"
    assert "partial(" not in assert_repaired(program(body), RULE)["train.py"]


@pytest.mark.parametrize(
    ("inside", "after", "reason"),
    [
        ("split = options['split']", "options['split'] = 'b'", "changes what its definition"),
        ("split = 1", "setattr(Made, 'size', 1)", "sets an attribute"),
        ("split = options.size", "options.__class__ = Made", "which a worker gets later"),
    ],
)
def test_a_class_is_not_made_again_from_later_state(inside, after, reason):
    top = f"{BASES}def make(base, options):\n    class Made(base):\n        {inside}\n"
    top += f"    {after}\n    return Made()\n"
    assert_declined(program("in_worker(id, make(A, {'split': 'a'}))", top), RULE, reason)


def test_a_cached_factory_gives_a_worker_the_same_class():
    top = BASES + "@functools.lru_cache(None)\ndef tagged(base):\n    class Tagged(base):\n"
    top += "        pass\n    return Tagged\ndef is_a(x):\n    return isinstance(x, tagged(A))\n"
    assert_repaired(program("in_worker(is_a, tagged(A)())", top), RULE)


def test_an_object_that_is_cloned_through_its_type():
    body = """
    k = 5
    class Model:
        def __init__(self, alpha=1):
            self.alpha = alpha
        def __call__(self):
            return k * self.alpha
    model = Model(2)
    print(type(model)(model.alpha)(), flush=True)
    in_worker(model)
    """
    assert_repaired(program(body), RULE)


def test_a_function_that_is_looked_up_by_its_name():
    body = "def relu(x):\n    return max(x, 0)\nprint(locals()['relu'](1))\nin_worker(relu, -1)"
    assert_repaired(program(body), RULE)


@pytest.mark.parametrize(
    "test", ["type(f) == types.FunctionType", "isinstance(f, KINDS)", "inspect.isroutine(f)"]
)
def test_other_ways_to_ask_for_a_function(test):
    top = "import inspect, types\nKINDS = (types.FunctionType, str)\n"
    body = f"k = 1\nf = lambda: k\nprint({test})\nin_worker(f)"
    assert_declined(program(body, top), RULE, "needs a real function")


POOL = """
import argparse, multiprocessing, random
if __name__ == "__main__":
    args, rng = argparse.ArgumentParser().parse_args(), random.Random(0)
    def start():
        args.device = 1
    def task({}):
        return {}
    with multiprocessing.Pool(1, start) as pool:
        print(pool.map(task, range(2)))
"""


def test_a_task_sees_what_the_initializer_does_to_the_flags():
    assert_repaired(POOL.format("i", "i + args.device"))


def test_a_task_gets_no_copy_of_its_default():
    found = findings(POOL.format("i, rng=rng", "rng.random()"), RULE)
    assert any("its own copy of the default" in (each.advice or "") for each in found)


def test_a_namedtuple_stays_in_its_class():
    top = "class Manager:\n    State = collections.namedtuple('Status', 'size')\n"
    assert_repaired(program("in_worker(repr, Manager.State(1))", top), RULE)


def test_a_task_may_have_a_number_as_its_default():
    assert_repaired(POOL.format("i, size=len(vars(args)) + 2", "i * size"))


def test_a_vocabulary_that_is_frozen_by_a_second_table():
    body = """
    ids = collections.defaultdict(lambda: len(ids))
    unknown = ids['?']
    ids = collections.defaultdict(lambda: unknown, ids)
    in_worker(look_up, ids)
    """
    assert_repaired(program(body, "def look_up(ids):\n    return ids['a'], len(ids)"), RULE)
