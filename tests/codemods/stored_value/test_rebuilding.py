"""Iterators that a worker makes again, and objects that it could not put together."""

import textwrap

import pytest

from support.programs import ProgramFailed, assert_repaired, output_of
from support.trees import assert_declined, assert_untouched
from support.workers import with_worker

RULE = "stored-value"
TOP = """\
import collections, itertools, random
from worker import in_worker
def dice(seed):
    rng = random.Random(seed)
    while True:
        yield rng.randrange(99)
def noise():
    while True:
        yield random.random()
"""


def rows(iterator, parent="pass"):
    return with_worker(
        TOP
        + textwrap.dedent(f"""
        class Rows:
            def __init__(self):
                self.step = 3
                self.items = {iterator}
            def ticks(self):
                for n in itertools.count():
                    yield n * self.step
            def __call__(self):
                return [next(self.items) for _ in range(3)]
        if __name__ == '__main__':
            data = Rows()
            {parent}
            in_worker(data)
            in_worker(data)
        """)
    )


ITERATORS = {
    "endless and seeded": rows("dice(7)"),
    "started by the parent": rows("dice(7)", "print(next(data.items), flush=True)"),
    "method that reads a later value": rows("self.ticks()", "data.step = 5"),
    "generator expression": rows("(n * self.step for n in itertools.count(2))"),
    "adapters": rows("itertools.cycle(zip(dice(1), 'ab'))"),
    "map over a lambda": rows("map(lambda n: n + 1, itertools.count())"),
}


@pytest.mark.parametrize("files", ITERATORS.values(), ids=ITERATORS)
def test_an_iterator_gives_the_same_items(files):
    assert_repaired(files)


def test_declines_an_unrepeatable_iterator_that_the_parent_starts():
    assert_declined(rows("noise()", "next(data.items)"), RULE, "the parent may take items first")


def sending(cls, made, shown="repr"):
    main = f"if __name__ == '__main__':\n    in_worker(show, {made})\n"
    show = f"def show(it):\n    return {shown}(it), vars(it)\n"
    return with_worker(f"{TOP}{textwrap.dedent(cls)}\n{show}{main}")


OBJECTS = {
    "tuple with a __new__ of its own": sending(
        "class Size(tuple):\n    def __new__(cls, w, h):\n"
        "        return super().__new__(cls, (w, h))",
        "Size(1, 2)",
    ),
    "str with a __new__ of its own": sending(
        """
        class Token(str):
            def __new__(cls, text, tag):
                self = super().__new__(cls, text)
                self.tag = tag
                return self
        """,
        "Token('a', 'noun')",
    ),
    "object with a __new__ of its own": sending(
        """
        class Reader:
            def __new__(cls, kind):
                return super().__new__(cls)
            def __init__(self, kind):
                self.kind = kind
        """,
        "Reader('x')",
        "bool",
    ),
    "OrderedDict with a capacity": sending(
        """
        class Recent(collections.OrderedDict):
            def __init__(self, capacity):
                super().__init__()
                self.capacity = capacity
                self['b'] = self['a'] = 1
            def __setitem__(self, key, value):
                super().__setitem__(key, value + self.capacity)
        """,
        "Recent(2)",
    ),
    "defaultdict that takes no factory": sending(
        """
        class Groups(collections.defaultdict):
            def __init__(self):
                super().__init__(list)
                self['a'].append(1)
        """,
        "Groups()",
    ),
    "dict whose __setitem__ needs an attribute": sending(
        """
        class Vocab(dict):
            def __init__(self):
                self.words = []
                self['a'] = 0
            def __setitem__(self, key, value):
                self.words.append(key)
                super().__setitem__(key, value)
        """,
        "Vocab()",
    ),
}


@pytest.mark.parametrize("files", OBJECTS.values(), ids=OBJECTS)
def test_a_worker_rebuilds_the_object(files):
    with pytest.raises(ProgramFailed):
        output_of(files, "spawn")
    assert_repaired(files, RULE)


@pytest.mark.parametrize(
    "cls",
    [
        "class Dots(dict):\n    __getattr__ = dict.get",
        "class Base(dict):\n    pass\nclass Dots(Base):\n    __getattr__ = Base.__getitem__",
        "class Dots(dict):\n    def __getattr__(self, name):\n        return self[name]",
    ],
)
def test_a_dict_whose_keys_are_its_attributes(cls):
    files = sending(cls, "Dots(a=1)")
    assert "raise AttributeError(name)" in assert_repaired(files, RULE)["train.py"]


@pytest.mark.parametrize(
    "cls",
    [
        "class It(collections.OrderedDict):\n"
        "    def __init__(self, *args):\n        super().__init__(*args)",
        "class It(tuple):\n    def __new__(cls, items=()):\n"
        "        return super().__new__(cls, items)",
        "class It(dict):\n    def __init__(self, n=1):\n        self.n = n",
    ],
)
def test_leaves_alone_what_pickle_rebuilds(cls):
    assert_untouched(sending(cls, "It()"), RULE)
    assert output_of(sending(cls, "It()"), "spawn")


@pytest.mark.parametrize(
    "test", ["isinstance(found, types.MethodType)", "inspect.ismethod(found)", "found.__self__"]
)
def test_a_method_that_is_set_by_a_computed_name_may_be_inspected_anywhere(test):
    script = f"""
    import inspect, types
    from torch.utils.data import DataLoader

    def get(self, index):
        return index

    class Rows:
        def __init__(self, column):
            setattr(self, "get_" + column, types.MethodType(get, self))

    def main(count, name):
        rows = Rows("x")
        found = getattr(rows, name)
        print({test})
        return DataLoader(rows, num_workers=count)
    """
    assert_declined(script, "stored-value", "as a real method")
