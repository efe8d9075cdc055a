"""The search for unpicklable objects, which needs no second process."""

import collections
import functools
import json
import multiprocessing.reduction
import os
import sys
import threading
import types
import weakref

import numpy as np
import pytest

from fixit_pickle.diagnose.probe import culprits, search
from fixit_pickle.diagnose.probe.trial import Trial, as_if_spawning

Pair = collections.namedtuple("Pair", "left right")


class Box:
    def __init__(self, **values):
        vars(self).update(values)

    def method(self):
        pass


class Slotted:
    __slots__ = ("guard",)

    def __init__(self):
        self.guard = None
        self.guard = threading.Lock()


class Forgetful(Box):
    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "dropped"}


class Listed(Box):
    def __getstate__(self):
        return [self.kept]


class Rebuilt(Box):
    def __reduce__(self):
        return Rebuilt, (self.kept,)


class Options(dict):
    pass


class Refusing:
    def __getstate__(self):
        raise ValueError("not me")


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    """pytest gives this module a name that pickle cannot import."""
    module = types.ModuleType("culprit_examples")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for cls in (Pair, Box, Slotted, Forgetful, Listed, Rebuilt, Options, Refusing):
        monkeypatch.setattr(cls, "__module__", module.__name__)
        setattr(module, cls.__name__, cls)


def found(value, protocol=None):
    result = culprits.find([("dataset", value)], Trial(protocol, True))
    assert result["is_complete"]
    return {each["path"]: each for each in json.loads(json.dumps(result["culprits"]))}


def lock():
    return threading.Lock()


@pytest.mark.parametrize(
    ("make", "path"),
    [
        (lambda: Box(parts={"train": [Box(guard=lock())]}), "Box.parts['train'][0].guard"),
        (lambda: Box(pair=(1, lock())), "Box.pair[1]"),
        (lambda: Box(pair=Pair(1, lock())), "Box.pair.right"),
        (lambda: Box(locks={lock()}), "Box.locks{...}"),
        (lambda: Box(table={lock(): 1}), "Box.table.keys()"),
        (lambda: Box(table=collections.OrderedDict(a=lock())), "Box.table['a']"),
        (lambda: Box(table=collections.defaultdict(lambda: 0)), "Box.table.default_factory"),
        (lambda: Box(recent=collections.deque([0, lock()])), "Box.recent[1]"),
        (lambda: Box(f=functools.partial(print, file=lock())), "Box.f.keywords['file']"),
        (lambda: Box(rows=np.array([1, lock()], dtype=object)), "Box.rows[1]"),
        (lambda: Box(ref=weakref.ref(Box)), "Box.ref"),
        (lambda: Box(guard=lock()).method, "Box.guard"),
        (lambda: Options(opt=os), "Options['opt']"),
        (lambda: Box(inner=Refusing()), "Box.inner"),
        (Slotted, "Slotted.guard"),
        (lambda: Forgetful(dropped=lock(), kept=lock()), "Forgetful.kept"),
        (lambda: Listed(dropped=lock(), kept=lock()), "Listed.__getstate__()[0]"),
        (lambda: Rebuilt(dropped=lock(), kept=lock()), "Rebuilt.kept"),
        (lambda: [0, lambda: 0], "dataset[1]"),
        (lock, "dataset"),
    ],
)
@pytest.mark.parametrize("protocol", [2, None])
def test_path(make, path, protocol):
    assert list(found(make(), protocol)) == [path]


def test_what_pickles_is_not_blamed():
    fine = Box(f=len, g=os.path.join, cls=Box, kind=type(None), dots=..., rows=np.zeros(3))
    assert found(Box(fine=fine, m=fine.method, items=iter([1]), span=range(3))) == {}


def test_one_object_is_named_under_each_of_its_holders():
    shared = lock()
    assert list(found(Box(a=shared, b=Box(c=shared)))) == ["Box.a", "Box.b.c"]


def test_a_cycle_gives_the_shortest_path():
    root = Box(children=[])
    root.children.append(Box(parent=root))
    root.guard = lock()
    assert list(found(root)) == ["Box.guard"]


def test_a_local_class_is_blamed_and_its_instance_still_searched():
    class Local:
        def __init__(self):
            self.guard = lock()

    result = found(Box(item=Local()))
    assert list(result) == ["Box.item", "Box.item.guard"]
    assert result["Box.item"]["is_class"]
    assert result["Box.item"]["defined"]["line"] == Local.__init__.__code__.co_firstlineno - 1


def test_the_assignment_is_not_the_placeholder():
    line = Slotted.__init__.__code__.co_firstlineno + 2
    assert found(Slotted())["Slotted.guard"]["assigned"]["line"] == line


def test_alike_culprits_are_counted():
    result = found(Box(items=[Box(guard=lock()) for _ in range(100)], opt=os))
    assert len(result) == 9
    assert result["Box.items[7].guard"]["more"] == 92


def test_a_chain_deeper_than_the_stack():
    chain = Box(guard=lock())
    for _ in range(3000):
        chain = Box(next=chain)
    (path,) = found(chain)
    assert path.endswith(".next.guard")
    assert len(path) < 200


def test_a_million_items_are_not_walked_one_by_one(monkeypatch):
    rows = [("a.png", index) for index in range(1_000_000)]
    rows[765_432] = ("b.png", lock())
    visits = []
    parts = search.Search._parts
    monkeypatch.setattr(search.Search, "_parts", lambda s, v: visits.append(0) or parts(s, v))
    assert list(found(Box(rows=rows))) == ["Box.rows[765432][1]"]
    assert len(visits) < 5000


def test_items_that_all_lead_back_to_the_culprit():
    root = Box(guard=lock())
    root.items = [Box(owner=root) for _ in range(30_000)]
    root.items[-1].opt = os
    assert list(found(root)) == ["Box.guard", "Box.items[29999].opt"]


def test_a_search_that_runs_out_of_time_says_so(monkeypatch):
    monkeypatch.setattr(search, "_MAX_SECONDS", 0)
    assert not culprits.find([("x", Box())], Trial(None, True))["is_complete"]


def test_a_queue_is_fine_only_while_a_process_starts():
    holder = Box(queue=multiprocessing.get_context("spawn").SimpleQueue())
    assert list(found(holder)) == ["Box.queue"]
    with as_if_spawning():
        assert found(holder) == {}
