"""What counts as pickled. A lambda stands in for any value."""

import ast
import textwrap

import pytest

from fixit_pickle.analysis.flow.gaps import Cause, Gap, watched
from fixit_pickle.analysis.flow.values import Function
from support.trees import project_of

HEAD = "import functools\nimport torch\nfrom torch.utils.data import DataLoader, Dataset\n"


def pickles_a_lambda(files):
    values = (each.value for each in project_of(files).pickling.all)
    return any(isinstance(v, Function) and isinstance(v.scope.node, ast.Lambda) for v in values)


def dataset(body, use="DataLoader(Rows(), num_workers=2)"):
    methods = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return f"{HEAD}class Rows(Dataset):\n{methods}\n{textwrap.dedent(use)}\n"


LAZY = "def __getitem__(self, i):\n    self.f = lambda: 1"
PICKLED = {
    "setattr": dataset("def __init__(self):\n    setattr(self, 'f', lambda: 1)"),
    "cached_property that the parent reads": dataset("""
        @functools.cached_property
        def f(self):
            return lambda: 1
        def __len__(self):
            return self.f()
    """),
    "set up inside a rank": dataset(
        "def initialize(self):\n    self.f = lambda: 1",
        """
        def rank(n):
            rows = Rows()
            rows.initialize()
            DataLoader(rows, num_workers=2)
        torch.multiprocessing.spawn(rank)
        """,
    ),
    "lazy, but the parent takes a sample": dataset(
        LAZY, "rows = Rows()\nrows[0]\nDataLoader(rows, num_workers=2)"
    ),
    "kept by __getstate__": dataset("""
        def __init__(self):
            self.f = lambda: 1
        def __getstate__(self):
            return dict(self.__dict__, cache=None)
    """),
    "__dict__.update": dataset(
        "def __init__(self, **options):\n    self.__dict__.update(options)",
        "DataLoader(Rows(f=lambda: 1), num_workers=2)",
    ),
    "set through the loader": dataset(
        "pass", "loader = DataLoader(Rows(), num_workers=2)\nloader.dataset.f = lambda: 1"
    ),
    "set through a split": dataset(
        "pass",
        """
        train, _ = torch.utils.data.random_split(Rows(), [1, 1])
        train.dataset.f = lambda: 1
        DataLoader(train, num_workers=2)
        """,
    ),
    "collate_fn set later": f"{HEAD}a = DataLoader([], num_workers=2)\na.collate_fn = lambda b: b",
    "appended to a Compose": f"""{HEAD}from torchvision.transforms import Compose
steps = Compose([])
steps.transforms.append(lambda x: x)
DataLoader([], num_workers=2, collate_fn=steps)
""",
    "item of a dict subclass": f"""{HEAD}class Options(dict):
    pass
options = Options()
options['f'] = lambda: 1
DataLoader(options, num_workers=2)
""",
    "default of a dataclass field": f"""{HEAD}import dataclasses
@dataclasses.dataclass
class Collate:
    f: object = lambda: 1
DataLoader([], num_workers=2, collate_fn=Collate())
""",
    "made by a function that a decorator registers": f"""{HEAD}FACTORIES = {{}}
def register(function):
    FACTORIES[function.__name__] = function
    return function
@register
def flip():
    return lambda x: x
DataLoader([], num_workers=2, collate_fn=FACTORIES[name]())
""",
    "dataset in a registry": dataset("def __init__(self):\n    self.f = lambda: 1", ""),
    "base class re-exported": {
        "base.py": "from torchvision.datasets.vision import VisionDataset as Base",
        "rows.py": "from base import Base\nclass Rows(Base):\n    def __init__(self):\n"
        "        self.f = lambda: 1\n    def __getitem__(self, i):\n        pass",
    },
}
NOT_PICKLED = {
    "made per sample": dataset(LAZY),
    "cache that only workers fill": dataset("""
        def __init__(self):
            self.cache = {}
        def __getitem__(self, i):
            self.cache[i] = lambda: i
    """),
    "cached_property that only workers read": dataset("""
        @functools.cached_property
        def f(self):
            return lambda: 1
        def __getitem__(self, i):
            return self.f()
    """),
    "dropped by __getstate__": dataset("""
        def __init__(self):
            self.f = lambda: 1
        def __getstate__(self):
            return {k: v for k, v in self.__dict__.items() if k != 'f'}
    """),
    "reset before __init__ ends": dataset("""
        def __init__(self):
            self.open()
            self.f = None
        def open(self):
            self.f = lambda: 1
    """),
    "set on a helper by workers": dataset("""
        def __init__(self):
            self.state = argparse.Namespace()
        def __getitem__(self, i):
            self.state.f = lambda: i
    """).replace("import torch", "import argparse, torch"),
    "only iterated, beside a loader of something unknown": dataset(
        "def __init__(self):\n    self.f = lambda: 1",
        "for row in Rows():\n    pass\nDataLoader(missing, num_workers=2)",
    ),
    "factory taken off a defaultdict": f"""{HEAD}import collections
counts = collections.defaultdict(lambda: 0)
counts.default_factory = None
DataLoader(counts, num_workers=2)
""",
    "added only when an argument is given": f"""{HEAD}def steps(crop=None):
    found = []
    if crop is None:
        found.append(abs)
    else:
        found.append(lambda x: x[crop])
    return found
steps(2)
DataLoader(steps(), num_workers=2)
""",
    "iterated, then replaced by plain data": dataset(
        "def __init__(self):\n    self.f = lambda: 1",
        """
        class Episodes:
            def __init__(self):
                self.x = Rows()
                self.x = [row for row in self.x]
                torch.tensor(self.x)
        """,
    ),
    "sampler": dataset("pass", "DataLoader(Rows(), num_workers=2, sampler=map(lambda i: i, []))"),
    "another object of the same class": f"""{HEAD}
class Keep:
    def __init__(self, f):
        self.f = f
home = Keep(lambda: 1)
DataLoader([], num_workers=2, collate_fn=Keep(abs))
""",
}


@pytest.mark.parametrize("files", PICKLED.values(), ids=PICKLED)
def test_pickled(files):
    assert pickles_a_lambda(files)


@pytest.mark.parametrize("files", NOT_PICKLED.values(), ids=NOT_PICKLED)
def test_not_pickled(files):
    assert not pickles_a_lambda(files)


def test_a_mild_gap_does_not_hide_a_limit():
    project = project_of(dataset("pass"))
    unread, limit = Gap(None, "", Cause.UNREAD), Gap(None, "", Cause.LIMIT)
    vars(project.pickling)["_walk"] = [], [(None, unread), (None, limit)]
    assert watched(project.pickling.sent_to_workers.in_read_code).gap is limit


@pytest.mark.parametrize(
    "annotation",
    ["Source", "'Source'", "Optional['Source']", "Union[str, Source]", "Source | None"],
)
def test_an_annotation_stands_for_callers_out_of_sight(annotation):
    source = "class Source:\n    def __init__(self):\n        self.f = lambda: 1"
    body = f"def __init__(self, source: {annotation}):\n    self.source = source"
    assert pickles_a_lambda(dataset(body, source))
