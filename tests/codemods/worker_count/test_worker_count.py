"""Each rewritten script builds real loaders: the default stays, and the environment wins."""

import json
import runpy
import sys
import textwrap

import pytest

from support.trees import (
    as_files,
    assert_declined,
    assert_untouched,
    findings,
    rewrite,
    temporary_tree,
)

RULE = "worker-count"
VARIABLE = "DATALOADER_NUM_WORKERS"
HEAD = """\
from torch.utils.data import DataLoader, Dataset, IterableDataset, get_worker_info

data = list(range(8))
"""
FLAGS = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--workers", type=int, default=7)
args = parser.parse_args([])
"""
pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def script(code, **modules):
    files = {f"{name}.py": text for name, text in modules.items()}
    return as_files(files | {"train.py": HEAD + textwrap.dedent(code)})


def run(files, value):
    """The script's globals. With no workers `loader` is iterated too, which checks `timeout`."""
    with temporary_tree(files) as root, pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root)
        patch.delenv(VARIABLE, raising=False)
        if value is not None:
            patch.setenv(VARIABLE, str(value))
        try:
            found = runpy.run_path(str(root / "train.py"))
        finally:
            for name in files:
                sys.modules.pop(name.removesuffix(".py"), None)
        if not found["loader"].num_workers:
            list(found["loader"])
        return found


def settings_of(loader):
    names = ("num_workers", "batch_size", "persistent_workers", "prefetch_factor", "timeout")
    return [getattr(loader, name) for name in names] + [loader.multiprocessing_context]


def assert_overridable(files, expected=(0, 3)):
    """`other`, if the script has one, is something that the count must not change."""
    after = rewrite(files, RULE)
    assert findings(after, RULE) == []
    original = run(files, None)
    assert settings_of(run(after, None)["loader"]) == settings_of(original["loader"])
    for value, count in zip((0, 3), expected, strict=True):
        found = run(after, value)
        assert found["loader"].num_workers == count
        assert found.get("other") == original.get("other")
    return after


FORMS = {
    "zero": "loader = DataLoader(data, num_workers=0)",
    "positional": "loader = DataLoader(data, 1, False, None, None, 2)",
    "star args": "rest = (1, False, None, None, 2)\nloader = DataLoader(data, *rest)",
    "int": "N = 2\nloader = DataLoader(data, num_workers=int(N))",
    "floor": "N = 2\nloader = DataLoader(data, num_workers=max(1, N))",
    "arithmetic": "N = 4\nloader = DataLoader(data, num_workers=N // 2)",
    "fitted": "import os\nloader = DataLoader(data, num_workers=min(2, os.cpu_count()))",
    "conditional": "cuda = False\nloader = DataLoader(data, num_workers=4 if cuda else 0)",
    "conditional name": "N = 2\nloader = DataLoader(data, num_workers=N if not data else 0)",
    "or": "def make(n=None):\n    return DataLoader(data, num_workers=n or 4)\nloader = make(2)",
    "default": "def make(n=2):\n    return DataLoader(data, num_workers=n)\nloader = make()",
    "argument": "def make(n):\n    return DataLoader(data, num_workers=n)\nloader = make(2)",
    "returned": "def count():\n    return 2\nloader = DataLoader(data, num_workers=count())",
    "unpacked": "size, n = 4, 2\nloader = DataLoader(data, size, num_workers=n)",
    "chained": "other = n = 2\nloader = DataLoader(data, num_workers=n)\nprint(8 // other)",
    "class": "class C:\n    workers = 2\nloader = DataLoader(data, num_workers=C.workers)",
    "class body": """
        class C:
            loader = DataLoader(data, num_workers=2, timeout=1)
        loader = C.loader
    """,
    "dict": "cfg = {'data': {'n': 2}}\nloader = DataLoader(data, num_workers=cfg['data']['n'])",
    "dict get": "cfg = {}\nloader = DataLoader(data, num_workers=cfg.get('n', 2))",
    "added": "kw = {}\nkw['num_workers'] = 2\nloader = DataLoader(data, **kw)",
    "setdefault": "kw = {}\nkw.setdefault('num_workers', 2)\nloader = DataLoader(data, **kw)",
    "namespace": """
        from types import SimpleNamespace
        cfg = SimpleNamespace()
        cfg.data = SimpleNamespace()
        cfg.data.workers = 2
        loader = DataLoader(data, num_workers=cfg.data.workers)
    """,
    "dataclass": """
        import dataclasses
        @dataclasses.dataclass
        class C:
            workers: int = 2
        loader = DataLoader(data, num_workers=C().workers)
    """,
    "dataclass argument": """
        import dataclasses
        @dataclasses.dataclass
        class C:
            workers: int
        cfg = C(2)
        other = 8 // cfg.workers
        loader = DataLoader(data, num_workers=cfg.workers)
    """,
    "subclass": "class L(DataLoader):\n    pass\nloader = L(data, num_workers=2, timeout=5)",
    "subclass with init": """
        class L(DataLoader):
            def __init__(self, *args, **kwargs):
                super().__init__(*args, persistent_workers=True, **kwargs)
        loader = L(data, num_workers=2)
    """,
    "wrapper": """
        def make(**kw):
            return DataLoader(data, **kw)
        loader = make(num_workers=2, prefetch_factor=3)
    """,
    "wrapper given options": """
        def make(**kw):
            return DataLoader(data, num_workers=2, **kw)
        loader = make(persistent_workers=True)
    """,
    "partial": """
        from functools import partial
        loader = partial(DataLoader, num_workers=2, persistent_workers=True)(data)
    """,
    "divisor": "N = 2\nother = 8 // N\nloader = DataLoader(data, num_workers=N, timeout=3)",
    "divisor in a report": """
        N = 2
        print('%d each' % (8 // N))
        loader = DataLoader(data, num_workers=N)
    """,
    "asserted": "N = 2\nassert N > 0\nloader = DataLoader(data, num_workers=N)",
    "tested for another reason": """
        N = 2
        other = 8 if N > 0 else 1
        loader = DataLoader(data, other, num_workers=N)
    """,
    "tested for two reasons": """
        N, kw = 2, {}
        if N > 0:
            kw['prefetch_factor'] = 4
            other = 3
        loader = DataLoader(data, num_workers=N, **kw)
    """,
    "formatted from the dict": """
        cfg = {'n': 2}
        other = 'run_%(n)d' % cfg
        loader = DataLoader(data, num_workers=cfg['n'])
    """,
    "all options": """
        loader = DataLoader(data, num_workers=2, persistent_workers=True, prefetch_factor=2,
                            timeout=5, multiprocessing_context='spawn')
    """,
    "positional timeout": """
        loader = DataLoader(data, 1, False, None, None, 2, None, False, False, 5)
    """,
    "options in a dict": """
        kw = {'num_workers': 2, 'prefetch_factor': 4, 'persistent_workers': bool(data) or False}
        loader = DataLoader(data, **kw)
    """,
    "options added": """
        kw = dict(num_workers=2)
        kw['prefetch_factor'] = 4  # deeper queue
        kw.update(persistent_workers=True)
        loader = DataLoader(data, **kw)
    """,
    "options that adapt": """
        N = 2
        extra = {'prefetch_factor': 4} if N > 0 else {}
        loader = DataLoader(data, num_workers=N, persistent_workers=N > 0, **extra)
    """,
    "options that follow a divisor": """
        N = 2
        other = 8 // N
        loader = DataLoader(data, num_workers=N, persistent_workers=N > 0)
    """,
    "options beside a default of zero": """
        def make(n=0):
            return DataLoader(data, num_workers=n, prefetch_factor=2 if n else None)
        loader = make()
    """,
    "option under an unrelated test": """
        N = 2
        kw = {'persistent_workers': True} if data else {}
        loader = DataLoader(data, num_workers=N, **kw)
    """,
    "shadowed os": "os = 'linux'\nloader = DataLoader(data, num_workers=2)\nother = os",
    "os as a parameter": """
        def make(os):
            return DataLoader(data, num_workers=2)
        loader = make(1)
    """,
    "os imported later": "loader = DataLoader(data, num_workers=2)\nimport os",
    "taken names": """
        num_workers = other = 5
        loader = DataLoader(data, num_workers=2, persistent_workers=True)
        other = num_workers
    """,
    "elif": """
        if not data:
            pass
        elif (loader := DataLoader(data, num_workers=2, persistent_workers=True)) is None:
            pass
    """,
    "one line": "if data: loader = DataLoader(data, num_workers=2, persistent_workers=True)",
    "listed globals": """
        loader = DataLoader(data, num_workers=2, persistent_workers=True)
        other = [k for k, v in list(globals().items()) if type(v) is int]
    """,
    "platform workaround": f"""{textwrap.indent(FLAGS, " " * 8)}
        import sys
        if sys.platform != 'win32':
            args.workers = 0
        loader = DataLoader(data, num_workers=args.workers)
    """,
}


@pytest.mark.parametrize("code", FORMS.values(), ids=FORMS)
def test_overridable(code):
    assert_overridable(script(code))


def test_a_listed_config_module_gains_no_import():
    code = """
        import config
        other = [name for name in vars(config) if not name.startswith('_')]
        loader = DataLoader(data, num_workers=config.workers)
    """
    assert assert_overridable(script(code, config="workers = 2\n"))["config.py"] == "workers = 2\n"


def test_a_new_global_does_not_leak_through_a_star_import():
    code = "NUM_WORKERS = 5\nfrom helper import *\nother = NUM_WORKERS\nloader = make()"
    helper = HEAD + "def make(n=2):\n    return DataLoader(data, num_workers=n)\n"
    helper += "def more():\n    return DataLoader(data, num_workers=2)\n"
    assert_overridable(script(code, helper=helper))


def test_a_shared_constant_beside_a_flag():
    code = f"""{FLAGS}
N = 2
other = 8 // N
def make(n):
    return DataLoader(data, num_workers=n)
flagged = make(args.workers)
loader = make(N)
"""
    assert run(assert_overridable(script(code)), 0)["flagged"].num_workers == 7


def test_a_setting_replaced_by_name_wins():
    code = """
        class Config:
            def __init__(self, **flags):
                self.workers = 2
                for key, value in flags.items():
                    setattr(self, key, value)
        cfg = Config(workers=1)
        loader = DataLoader(data, num_workers=min(cfg.workers, 4))
    """
    assert_untouched(script(code), RULE)


def test_a_yacs_default():
    config = (
        "from yacs.config import CfgNode as CN\n_C = CN()\n_C.DATA = CN()\n_C.DATA.WORKERS = 4\n"
    )
    code = "from config import _C as cfg\nloader = DataLoader(data, num_workers=cfg.DATA.WORKERS)"
    after = rewrite(script(code, config=config), RULE)
    assert f'_C.DATA.WORKERS = int(os.environ.get("{VARIABLE}", 4))' in after["config.py"]


@pytest.mark.parametrize(
    "count",
    [
        "args.workers",
        "int(args.workers)",
        "max(1, args.workers)",
        "min(args.workers, 8)",
        "args.workers // 2",
        "args.workers or 4",
        "args.workers if data else 0",
        "4 if args.workers is None else args.workers",
        "getattr(args, 'workers', 4)",
        "vars(args).get('workers', 4)",
        "json.load(open('c.json')).get('workers', 4)",
        "int(os.environ.get('WORKERS', 4))",
        "int(os.getenv('WORKERS', '4'))",
        "os.cpu_count()",
        "os.cpu_count() // 2",
    ],
)
def test_counts_that_are_not_hard_coded(count):
    code = f"import json, os{FLAGS}loader = DataLoader(data, num_workers={count})"
    assert_untouched(script(code), RULE)


@pytest.mark.parametrize(
    "code",
    [
        "DataLoader(data, batch_size=4)",
        "def make(n=4):\n    return DataLoader(data, num_workers=n)\nmake(args.workers)",
        "def make(workers=4):\n    DataLoader(data, num_workers=workers)\nmake(**vars(args))",
        "if args.j is None:\n    args.j = 4\nDataLoader(data, num_workers=args.j)",
        "if args.debug:\n    args.workers = 0\nDataLoader(data, num_workers=args.workers)",
        "N = 4\nparser.add_argument('-j', default=N)\nDataLoader(data, num_workers=args.j)",
        "import fire\ndef main(n=4):\n    DataLoader(data, num_workers=n)\nfire.Fire(main)",
        "from cli import app\n@app.command()\ndef main(n=4):\n    DataLoader(data, num_workers=n)",
        "import multiprocessing\nmultiprocessing.Pool(4)\nsomething(num_workers=4)",
    ],
)
def test_flags_and_other_counts_are_left_alone(code):
    assert_untouched(script(FLAGS + code), RULE)


def test_an_overwritten_flag_with_another_use_is_declined():
    code = f"""{FLAGS}
def make(opt):
    return DataLoader(data, 8 // opt.workers, num_workers=opt.workers)
make(args)
if data:
    args.workers = 2
make(args)
"""
    assert_declined(script(code), RULE, "also needed at train.py:")


def test_a_dict_entry_with_another_use_is_declined():
    code = "kw = {'num_workers': 2}\nDataLoader(data, 8 // kw['num_workers'], **kw)"
    assert_declined(script(code), RULE, "also needed at train.py:")


def stream(body, count):
    return script(f"""
class Stream(IterableDataset):
    def __iter__(self):
        info = get_worker_info()
        {body}
loader = DataLoader(Stream(), num_workers={count})
""")


def test_an_unsplit_stream_gets_one_worker_at_most():
    assert_overridable(stream("yield from ((n, info is None) for n in data)", 1), (0, 1))


def test_a_split_stream_takes_any_count():
    assert_overridable(stream("return iter(data[info.id::info.num_workers] if info else data)", 2))


def test_a_stream_that_needs_a_worker_keeps_one():
    assert_overridable(stream("return iter(data[info.id::info.num_workers])", 2), (1, 3))


def test_a_stream_whose_samples_depend_on_the_count_is_declined():
    assert_declined(stream("return iter(data)", 2), RULE, "how often a sample is seen")
    assert_declined(stream("return iter(data[info.id::2])", 2), RULE, "lose or repeat")


SHARED_OUT = """
class Jobs(Dataset):
    def __init__(self, workers):
        self.jobs = [data[n::workers] for n in range(workers)]
    def __len__(self):
        return 2
    def __getitem__(self, i):
        return self.jobs[i]
def setup(number):
    dataset = get_worker_info().dataset
    dataset.jobs = dataset.jobs[number]
"""


def test_a_count_that_the_dataset_is_told_too_is_declined():
    code = SHARED_OUT + "n = 2\nloader = DataLoader(Jobs(n), num_workers=n)"
    assert_declined(script(code), RULE, "also needed at train.py:")


def test_a_count_that_unreadable_code_gets_too_is_declined():
    code = "import old\nn = 2\nold.share_out(data, n)\nloader = DataLoader(data, num_workers=n)"
    files = script(code, old="def share_out(rows, n):\n    print n\n")
    assert_declined(files, RULE, "also needed at train.py:")


def test_a_share_that_is_looked_up_by_worker_id_is_declined():
    code = SHARED_OUT + "loader = DataLoader(Jobs(2), num_workers=2, worker_init_fn=setup)"
    assert_declined(script(code), RULE, "one entry for each worker")


def test_a_wrapped_stream_is_still_a_stream():
    code = """
        class Stream(IterableDataset):
            def __iter__(self):
                return iter(data)
        import torch.utils.data
        loader = DataLoader(torch.utils.data.ChainDataset([Stream()]), num_workers=1)
    """
    assert_overridable(script(code), (0, 1))


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ("get_worker_info().dataset.open()", (1, 3)),
        ("get_worker_info().dataset.file = data", (1, 3)),
        ("global TABLE\n    TABLE = data", (1, 3)),
        ("get_worker_info().dataset.seed = worker_id", (1, 3)),
        ("import random\n    random.seed(worker_id)", (0, 3)),
    ],
)
def test_a_worker_init_fn_that_the_dataset_needs(setup, expected):
    code = f"""
TABLE = None
class Data(Dataset):
    def __init__(self):
        self.file, self.seed = None, 0
    def open(self):
        self.file = data
    def __len__(self):
        return 1
    def __getitem__(self, i):
        return self.seed, bool(self.file), bool(TABLE)
def setup(worker_id):
    {setup}
loader = DataLoader(Data(), num_workers=2, worker_init_fn=setup)
"""
    assert_overridable(script(code), expected)


def test_a_sample_that_the_script_changes_is_not_state_of_a_worker():
    code = """
class Rows(Dataset):
    def __init__(self):
        self.rows = [[2, 1]]
    def __len__(self):
        return 1
    def __getitem__(self, i):
        return self.rows[i]
rows = Rows()
first = rows[0]
first.sort()
loader = DataLoader(rows, num_workers=2)
"""
    assert_overridable(script(code), (1, 3))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            "a = DataLoader(data, num_workers=4)",
            f'num_workers=int(os.environ.get("{VARIABLE}", 4))',
        ),
        (
            "a = DataLoader(data, num_workers=4)\nb = DataLoader(data, num_workers=4)",
            "=num_workers)",
        ),
        (
            "a = DataLoader(data, num_workers=4)\nb = DataLoader(data, num_workers=1)",
            "_num_workers(1)",
        ),
        (
            "def a():\n    DataLoader(data, num_workers=4)\n"
            "def b():\n    DataLoader(data, num_workers=4)",
            "get_worker_info\n\nNUM_WORKERS = int(",
        ),
    ],
)
def test_the_long_expression_is_written_once(code, expected):
    after = rewrite(script(code), RULE)["train.py"]
    assert expected in after
    assert after.count(VARIABLE) == 1


def test_the_variable_is_a_setting():
    after = rewrite(script("DataLoader(data, num_workers=4)"), RULE, workers_variable="JOBS")
    assert 'os.environ.get("JOBS", 4)' in after["train.py"]


def test_a_notebook_has_no_finding():
    cell = {"cell_type": "code", "source": HEAD + "DataLoader(data, num_workers=4)"}
    assert_untouched({"a.ipynb": json.dumps({"nbformat": 4, "cells": [cell]})}, RULE)


@pytest.mark.parametrize(("inner", "outer"), [("0", "2"), ("WORKERS", "WORKERS")])
def test_a_loader_inside_a_dataset_keeps_no_workers(inner, outer):
    code = f"""
    WORKERS = 0
    class Episodes:
        def __init__(self):
            self.inner = DataLoader(data, num_workers={inner})
        def __len__(self):
            return 2
        def __getitem__(self, index):
            return next(iter(self.inner))
    loader = DataLoader(Episodes(), num_workers={outer})
    other = loader.dataset.inner.num_workers
    """
    assert_overridable(script(code))


@pytest.mark.parametrize(
    "code",
    [
        "import streams\nDataLoader(streams.Episodes(), batch_sampler=[[0]], num_workers=0)",
        "def make(n):\n    return DataLoader(data, **{'num_workers': 4, 'num_workers': n})",
    ],
    ids=["a 0 with a dataset out of sight", "an entry that a later one replaces"],
)
def test_left_alone(code):
    assert findings(script(code), RULE) == []


@pytest.mark.parametrize(
    ("body", "because"),
    [
        ("n = len(data) // info.num_workers; return iter(data[n * info.id :][:n])", "may depend"),
        ("random.shuffle(data); return iter(data[info.id :: info.num_workers])", "may depend"),
        (
            "assert info; return iter(data[info.id :: info.num_workers])",
            "may depend",
        ),
        ("return iter(data[info.id :: self.num_workers])", "lose or repeat"),
        ("print(info and info.seed); return iter(data)", "how often a sample is seen"),
    ],
)
def test_a_stream_that_only_seems_to_be_split(body, because):
    assert_declined(stream(body, 2), RULE, because)


def rows(item, count, then="", options=""):
    return script(f"""
import torch
class Rows(Dataset):
    def __init__(self):
        self.rows, self.ids = [[1], [2]], {{}}
    def __len__(self):
        return 2
    def __getitem__(self, i):
        {item}
def pad(batch):
    for row in batch:
        row.append(0)
dataset = Rows()
loader = DataLoader(dataset, num_workers={count}{options})
{then}
""")


CYCLED = "def cycle():\n    for row in loader:\n        yield row\nit = cycle()\n"


@pytest.mark.parametrize(
    ("item", "then"),
    [
        ("return self.ids.setdefault(i, len(self.ids))", ""),
        ("return i * SCALE", "SCALE = 1\nfor batch in loader:\n    SCALE += 1"),
        ("return self.rows[i]", f"{CYCLED}next(it)\ndataset.rows = []\nnext(it)"),
        ("return layer(torch.ones(1))", "layer = torch.nn.Linear(1, 1)"),
        ("return points[i]", "points = torch.ones(2, requires_grad=True)"),
    ],
)
def test_a_zero_that_must_stay(item, then):
    assert findings(rows(item, 0, then), RULE) == []


def test_a_plain_dataset_may_get_its_first_worker():
    assert_overridable(rows("return self.rows[i]", 0))


@pytest.mark.parametrize(
    ("item", "options"),
    [("return self.rows[i]", ", collate_fn=pad"), ("torch.manual_seed(i); return i", "")],
)
def test_what_would_reach_the_parent_without_a_worker(item, options):
    assert_overridable(rows(item, 2, options=options), (1, 3))


def test_a_count_that_is_read_back_from_the_loader():
    assert_declined(rows("return i", 2, "share = 8 // loader.num_workers"), RULE, "loader's count")


@pytest.mark.parametrize(
    "use", ["import torch\ntorch.save(0, f'w{n}.pt')", "import json\nhash(json.dumps({'n': n}))"]
)
def test_a_count_in_a_name_keeps_its_value(use):
    after = rewrite(script(f"n = 2\nloader = DataLoader(data, num_workers=n)\n{use}"), RULE)
    assert "\nn = 2\n" in after["train.py"] and VARIABLE in after["train.py"]


@pytest.mark.parametrize(
    "get", ["import config", "import importlib\nconfig = importlib.import_module('base')"]
)
def test_settings_that_are_listed_by_a_detour_get_no_import(get):
    code = f"{get}\nprint(dir(config))\nloader = DataLoader(data, num_workers=config.WORKERS)"
    files = script(code, base="WORKERS = 2\n", config="from base import *\n")
    after = rewrite(files, RULE)
    assert after["base.py"] == files["base.py"] and VARIABLE in after["train.py"]


def test_a_zero_beside_other_counts_is_never_raised():
    files = script(
        FLAGS
        + """
import torch
class Seeded(Dataset):
    def __getitem__(self, i):
        torch.manual_seed(i)
def build(workers):
    return DataLoader(Seeded(), num_workers=workers)
first, second = build(args.workers), build(0)
"""
    )
    assert_declined(files, RULE, "has no workers")
