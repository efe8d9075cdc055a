import textwrap

import pytest

from support.programs import assert_repaired
from support.trees import assert_declined, assert_untouched, findings, rewrite
from support.workers import guarded, with_worker

RULE = "local-callable"


def program(body, top=""):
    """`body` becomes main(), and `top` goes above it."""
    main = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return with_worker(
        f"from worker import in_worker\n{textwrap.dedent(top)}\n\ndef main():\n{main}\n\n\n"
        "if __name__ == '__main__':\n    main()\n"
    )


REPAIRED = {
    "siblings that call each other": """
        yes, no = 'even', 'odd'
        def even(n):
            return odd(n - 1) if n else yes
        def odd(n):
            return even(n - 1) if n else no
        in_worker(even, 3)
    """,
    "bound method with a mangled name": """
        class Padder:
            def __pad(self, x):
                return [x, 0]
            def go(self):
                in_worker(self.__pad, 1)
        Padder().go()
    """,
    "class with a capture and an inherited __init__": """
        class Base:
            def __init__(self, n):
                self.n = n
        k = 2
        class Scaled(Base):
            def __call__(self):
                return self.n * k
        in_worker(Scaled(n=3))
    """,
    "rebound once it is used up": """
        n = 1
        in_worker(lambda: n)
        n = 2
        in_worker(lambda: -n)
    """,
    "above the sibling that it calls": """
        k = 2
        def outer(x):
            return inner(x) + 1
        def inner(x):
            return x * k
        in_worker(outer, 3)
    """,
    "classes with captures": """
        import colorsys
        mean, std = 3, 2
        class Shift:
            names = ['a', 'b']
            def __call__(self, x):
                return [x - mean for _ in self.names], colorsys.ONE_THIRD
        class Scale:
            def __init__(this, k=1):
                super(Scale, this).__init__()
                this.k = k * std
            def __call__(self, x):
                return x * self.k + mean
        in_worker(Scale(k=5), 1)
        in_worker(Shift(), 1)
    """,
    "annotation from a local import": """
        from typing import List
        def double(xs: List[int]) -> List[int]:
            return xs * 2
        in_worker(double, [1])
    """,
    "names that are printed": """
        for first in (True, False):
            if first:
                def aug():
                    return 1
            else:
                def aug():
                    return 2
            print(aug.__name__, flush=True)
            in_worker(aug)
        one = lambda: 1
        print(one.__name__, flush=True)
        in_worker(one)
    """,
    "body that relies on the call's parentheses": """
        k = 3
        in_worker(lambda x: x +
                  k * 2, 1)
    """,
    "comments inside the body": """
        in_worker(lambda x: [
            x,  # first: 'quoted
            '''a
          b''',
        ], 1)
    """,
    "body on the next line": """
        in_worker(lambda x, y=2:
                  x * y, 4)
    """,
    "colon and hash in a default": """
        in_worker(lambda x, sep=': #': sep.join(x), 'ab')
    """,
    "lambda returning a lambda": """
        make = lambda a: lambda b: a - b
        in_worker(make(5), 2)
    """,
    "mutual recursion": """
        def even(n):
            return n == 0 or odd(n - 1)

        def odd(n):
            return n != 0 and even(n - 1)

        in_worker(even, 7)
    """,
    "one name defined in two branches": """
        for flag in (True, False):
            if flag:
                def pick(x):
                    return x + 1
            else:
                def pick(x):
                    return x - 1
            in_worker(pick, 10)
    """,
    "name that is also a builtin": """
        def max(a, b):
            return a
        in_worker(max, 1, 2)
        print(f'{max(3, 4)}')
    """,
    "mutable default is made afresh": """
        for _ in range(2):
            def count(x, seen=[]):
                seen.append(x)
                return len(seen)
            print(count(0), flush=True)
            in_worker(count, 1)
    """,
    "captured list changed later": """
        table = [1]
        look = lambda: sum(table)
        table.append(5)
        in_worker(look)
    """,
    "rebound before, never after": """
        scale = 1
        scale *= 4
        if scale > 9:
            scale = 9
        in_worker(lambda x: x * scale, 2)
    """,
    "loop variable used up within the pass": """
        for epoch in range(2):
            in_worker(lambda x: x + epoch, 10)
    """,
    "signature over several lines": """
        bias = 2

        def shift(
            x: int,  # the input
            times=bias * 2,
        ) -> int:
            '''Docstring.

            Indented.'''
            return x * times + bias
            # trailing note

        in_worker(shift, 3)
    """,
    "one-line def": """
        k = 2
        def double(x): return x * k
        in_worker(double, 3)
    """,
    "generator function": """
        n = 3
        def numbers():
            yield from range(n)
        in_worker(lambda: list(numbers()))
    """,
    "global statement": """
        def read():
            global __doc__
            return __doc__
        in_worker(read)
    """,
    "local class using a local class and function": """
        def twice(x):
            return 2 * x

        class Base:
            factor = 3

            def get(self):
                return twice(self.factor)

        class Child(Base):
            def __call__(self):
                return super(Child, self).get() + 1

        in_worker(Child())
    """,
    "bound method of a local class": """
        class Counter:
            def __init__(self):
                self.__n = 4

            def get(self):
                return self.__n

        in_worker(Counter().get)
    """,
    "partial of a lambda": """
        import functools
        in_worker(functools.partial(lambda a, b: a - b, 9), 2)
    """,
    "non-ASCII text before it": """
        é = 'ü'; in_worker(lambda x: ascii(x + é), 'ß')
    """,
}


@pytest.mark.parametrize("body", REPAIRED.values(), ids=REPAIRED)
def test_prints_the_same_under_spawn(body):
    assert_repaired(program(body), RULE)


def test_base_class_defined_further_down():
    assert_repaired(
        with_worker("""
            from worker import in_worker

            def make():
                class Child(Base):
                    pass
                return Child()

            class Base:
                def __call__(self):
                    return 1

            if __name__ == '__main__':
                in_worker(make())
        """),
        RULE,
    )


def test_code_under_the_guard_gets_its_globals_as_arguments():
    after = assert_repaired(
        with_worker("""
            from worker import in_worker

            if __name__ == '__main__':
                import math
                width = 3

                def pad(x):
                    return x.ljust(width, '_')

                in_worker(pad, 'a')
                in_worker(lambda x: math.floor(x * width), 1.5)
        """),
        RULE,
    )
    assert "partial(_pad, width)" in after["train.py"]


def test_a_value_that_cannot_be_computed_twice_is_passed_along():
    assert_repaired(
        with_worker("""
            import os
            from worker import in_worker

            parent = os.getpid()
            in_worker(lambda: parent != os.getpid())
        """)
    )


DECLINED = {
    "bound later": ("f = lambda: n\nn = 1\nin_worker(f)", "only assigned later"),
    "assigned in the same statement": (
        "f = abs\nf = lambda x: f\nin_worker(f, 1)",
        "assigned again",
    ),
    "deleted later": ("n = 1\nf = lambda: n\ndel n\nin_worker(f)", "assigned again"),
    "kept from each pass": (
        "fs = []\nfor n in range(2):\n    fs.append(lambda: n)\nin_worker(fs[0])",
        "each pass of the loop",
    ),
    "used on the next pass": (
        "f = None\nfor n in range(2):\n    if f:\n        in_worker(f)\n    f = lambda: n",
        "each pass of the loop",
    ),
    "left by an earlier pass": (
        "for n in range(3):\n    if n < 1:\n        f = lambda: n\n    in_worker(f)",
        "each pass of the loop",
    ),
    "used again after it is rebound": (
        "n = 1\nf = lambda: n\nin_worker(f)\nn = 2\nin_worker(f)",
        "assigned again",
    ),
    "tested for being a function": (
        "import types\nn = 1\nf = lambda: n\nprint(isinstance(f, types.LambdaType))\nin_worker(f)",
        "real function",
    ),
    "kept by a function, then rebound": (
        "def keep(d, f):\n    d['f'] = f\n"
        "n, d = 1, {}\nkeep(d, lambda: n)\nn = 2\nin_worker(d['f'])",
        "assigned again",
    ),
    "taken from a list, then rebound": (
        "n = 1\nfor f in list([lambda: n]):\n    g = f\nn = 2\nin_worker(g)",
        "assigned again",
    ),
    "instance that outlives its capture": (
        "n = 1\nclass A:\n    def __call__(self):\n        return n\na = A()\nn = 2\nin_worker(a)",
        "assigned again",
    ),
    "docstring is read": (
        "n = 1\ndef f():\n    return n\nprint(f.__doc__)\nin_worker(f)",
        "real function",
    ),
    "attribute is set": ("def f():\n    return f.n\nf.n = 1\nin_worker(f)", "sets `n`"),
    "decorated": (
        "import functools\n@functools.singledispatch\ndef f():\n    pass\nin_worker(f)",
        "decorator",
    ),
    "default passed by position": ("n = 1\nin_worker(lambda x, k=n: x + k, 1, 2)", "by position"),
    "class with a capture": (
        "n = 1\nclass A:\n    @staticmethod\n    def f():\n        return n\nin_worker(A().f)",
        "local variable `n`",
    ),
    "class with mutable state": (
        "class A:\n    seen = []\n    def __call__(self):\n        self.seen.append(1)\n"
        "in_worker(A())",
        "each time that the class is defined",
    ),
}


MADE_AGAIN = {
    "class with a capture that is tested for": (
        "n = 1\nclass A:\n    def __call__(self):\n        return n\n"
        "a = A()\nin_worker(a)\nprint(isinstance(a, A))"
    ),
    "bound method": (
        "n = 1\nclass A:\n    def f(self):\n        return n\n"
        "a = A()\nin_worker(a.f)\nprint(isinstance(a, A))"
    ),
}


@pytest.mark.parametrize("body", MADE_AGAIN.values(), ids=MADE_AGAIN)
def test_a_class_that_cannot_be_hoisted_is_made_again(body):
    assert_repaired(program(body))


@pytest.mark.parametrize(("body", "reason"), DECLINED.values(), ids=DECLINED)
def test_declines(body, reason):
    assert_declined(program(body), RULE, reason)


@pytest.mark.parametrize(
    "table",
    [
        "ids = defaultdict(lambda: len(ids))",
        "ids = defaultdict()\nids.default_factory = lambda: len(ids)",
    ],
)
def test_declines_a_factory_that_reads_its_own_global_table(table):
    files = program("in_worker(len, ids)", f"from collections import defaultdict\n{table}\n")
    assert_declined(files, RULE, "the very object that holds it")


def test_a_docstring_moves_left_with_its_function():
    body = 'def one():\n    """One.\n\n    Always.\n    """\n    return 1\nin_worker(one)'
    after = rewrite(program(body), RULE)["train.py"]
    assert '\n    """One.\n\n    Always.\n    """\n' in after


@pytest.mark.parametrize(
    ("rows", "is_fixable"), [("[(1, 2)]", True), ("zip([1], [2])", True), ("[(1, 2, 3)]", False)]
)
def test_a_pinned_default_under_starmap(rows, is_fixable):
    body = f"k = 2\nPool(1).starmap(lambda a, b, k=k: a * b * k, {rows})"
    (finding,) = findings(program(body, "from multiprocessing import Pool"), RULE)
    assert finding.fixable == is_fixable


SAFELY = """
    def safely(function):
        def wrapper(*arguments):
            return 'ok', function(*arguments)
        return wrapper
"""


def test_a_wrapper_takes_the_name_of_what_it_decorates():
    top = SAFELY + "\n    @safely\n    def double(x):\n        return 2 * x\n"
    after = assert_repaired(program("in_worker(double, 2)", top), RULE)
    assert "@wraps(function)" in after["train.py"]


def test_a_wrapper_that_also_decorates_a_method_stays_a_function():
    top = SAFELY + "\n    class A:\n        @safely\n        def go(self):\n            pass\n"
    assert_declined(program("in_worker(safely(abs), 1)", top), RULE, "stands in for")


TRAINER = """
    import threading

    class Trainer:
        def __init__(self):
            self.pad = 3
            self.lock = threading.Lock()

        def collate(self):
            return lambda x: x + self.pad
"""


def test_only_the_settings_of_a_captured_self_are_sent():
    after = assert_repaired(program("in_worker(Trainer().collate(), 1)", TRAINER), RULE)
    assert ", self.pad)" in after["train.py"]


@pytest.mark.parametrize("change", ["t.pad = 4", "vars(t).update(pad=4)"])
def test_self_is_sent_if_the_setting_changes(change):
    body = f"t = Trainer()\nf = t.collate()\n{change}\nin_worker(f, 1)"
    assert ", self)" in rewrite(program(body, TRAINER), RULE)["train.py"]


UNTOUCHED = {
    "called in the parent": "f = lambda: 1\nin_worker(abs, f())",
    "sort key": "in_worker(len, sorted('ab', key=lambda c: c))",
    "replaced before it is sent": "f = lambda: 1\nf = dict\nin_worker(f)",
    "other item of a tuple": "f, g = (lambda: 1), dict\nin_worker(g)",
    "other key of a dict": "table = {'a': lambda: 1, 'b': dict}\nin_worker(table['b'])",
    "branch that None does not take": (
        "def make(options=None):\n"
        "    steps = []\n"
        "    if options is None or 'a' not in options:\n"
        "        steps.append(dict)\n"
        "    else:\n"
        "        steps.append(lambda: 1)\n"
        "    return steps\n"
        "in_worker(len, make())"
    ),
    "thread": "import threading\nthreading.Thread(target=lambda: 1).start()",
}


@pytest.mark.parametrize("body", UNTOUCHED.values(), ids=UNTOUCHED)
def test_leaves_alone(body):
    assert_untouched(program(body), RULE)


LOADERS = {
    "subclass without __init__": """
        class Loader(DataLoader):
            pass
        Loader([], num_workers=n, collate_fn=lambda b: b)
    """,
    "subclass with **kwargs": """
        class Loader(DataLoader):
            def __init__(self, *args, **kwargs):
                super().__init__(*args, collate_fn=lambda b: b, **kwargs)
        Loader([], num_workers=n)
    """,
    "options in a dict": """
        options = dict(num_workers=n)
        options['collate_fn'] = lambda b: b
        DataLoader([], **options)
    """,
    "partial": """
        from functools import partial
        make = partial(DataLoader, num_workers=n)
        make([], collate_fn=lambda b: b)
    """,
    "library dataset through random_split": """
        from torch.utils.data import random_split
        from torchvision import datasets, transforms as T
        train, _ = random_split(datasets.MNIST('.', transform=T.Lambda(lambda x: x)), [1, 1])
        DataLoader(train, num_workers=n)
    """,
    "library dataset chosen by name": """
        from torchvision import datasets
        DataLoader(datasets.__dict__[name]('.', transform=lambda x: x), num_workers=n)
    """,
    "subclass of a library dataset": """
        from torchvision.datasets import ImageFolder
        class Folder(ImageFolder):
            def __init__(self, root):
                super().__init__(root, loader=lambda path: path)
        DataLoader(Folder('.'), num_workers=n)
    """,
    "set from outside": """
        from torchvision.datasets import MNIST
        data = MNIST('.')
        data.transform = lambda x: x
        DataLoader(data, num_workers=n)
    """,
    "data module": """
        class Data:
            def setup(self):
                self.collate = lambda b: b
            def train_dataloader(self):
                return DataLoader([], num_workers=n, collate_fn=self.collate)
    """,
    "dataclass": """
        from dataclasses import dataclass
        @dataclass
        class Collator:
            pad: int
            post: object
        DataLoader([], num_workers=n, collate_fn=Collator(0, lambda b: b))
    """,
    "dataset named only in a configuration file": """
        import importlib
        class Rows:
            def __init__(self, transform):
                self.transform = transform
        class RowLoader:
            def __init__(self, transform):
                self.loader = DataLoader(Rows(transform), num_workers=n)
        getattr(importlib.import_module(module), name)(lambda x: x)
    """,
}


@pytest.mark.parametrize("code", LOADERS.values(), ids=LOADERS)
def test_finds_the_way_to_a_loader(code):
    source = "from torch.utils.data import DataLoader\n" + textwrap.dedent(code)
    assert "lambda" not in rewrite(source, RULE)["train.py"]


def test_a_dataset_that_is_only_looped_over_pickles_nothing():
    assert_untouched(
        """
        from torch.utils.data import Dataset
        from tqdm import tqdm

        class Rows(Dataset):
            def __init__(self, read):
                self.read = read

        for row in tqdm(Rows(lambda x: x)):
            print(row)
        """,
        RULE,
    )


def test_a_loader_without_workers_pickles_nothing():
    assert_untouched(
        """
        from torch.utils.data import DataLoader, Dataset

        class Rows(Dataset):
            def __init__(self):
                self.f = lambda: 1

        DataLoader(Rows(), collate_fn=lambda b: b)
        """,
        RULE,
    )


def test_the_evidence_leads_from_the_value_to_the_loader():
    [finding] = findings(
        """
        from torch.utils.data import DataLoader, Dataset

        class Rows(Dataset):
            def __init__(self, transform):
                self.transform = transform

        rows = Rows(lambda x: x)
        DataLoader(rows, num_workers=n)
        """,
        RULE,
    )
    assert [(place.line, place.note) for place in finding.evidence] == [
        (7, "passed to `Rows` as `transform`"),
        (5, "stored as `self.transform`"),
        (8, "sent to workers here"),
    ]


def test_a_task_of_a_pool_gets_no_large_global_bound_to_it():
    script = """
        import glob, multiprocessing
        if __name__ == "__main__":
            paths = {}
            def work(n):
                return paths[n]
            print(multiprocessing.Pool(1).map(work, [0]))
    """
    assert "partial" not in assert_repaired(script.format("glob.glob('t*')"), RULE)["train.py"]
    assert_repaired(script.format("'abc'"), RULE)


ON_DEVICE = """
import torch
from torch.utils.data import DataLoader
class Net(torch.nn.Module):
    width = 2
class Trainer:
    def __init__(self, device):
        self.net = Net().to(device)
    def cut(self, batch):
        return batch[:2]
def main(device):
    {}
    return DataLoader(range(8), num_workers=2, collate_fn=lambda batch: {})
"""


@pytest.mark.parametrize(
    ("setup", "body"),
    [
        ("net = Net(); net.to(device)", "batch[: len(repr(net))]"),
        ("net = torch.nn.Linear(2, 2).cuda()", "net(batch)"),
        ("trainer = Trainer(device)", "trainer.cut(batch)"),
    ],
)
def test_a_model_on_a_device_is_not_sent_to_loader_workers(setup, body):
    assert_declined(ON_DEVICE.format(setup, body), RULE, "CUDA tensors")


def test_a_model_that_unreadable_code_may_move_is_not_sent():
    source = ON_DEVICE.format("import old; net = Net(); old.place(net)", "batch[: net.width]")
    files = {"train.py": source, "old.py": "def place(net):\n    print 'go'\n    net.cuda()\n"}
    assert_declined(files, RULE, "old.py")


@pytest.mark.parametrize("setup", ["net = Net()", "net = Net().to('cpu')"])
def test_a_model_on_the_cpu_is_sent(setup):
    [finding] = findings(ON_DEVICE.format(setup, "batch[: net.width]"), RULE)
    assert finding.fixable


def test_a_lambda_in_what_a_dataclass_makes_for_a_field():
    top = """
        from collections import defaultdict
        from dataclasses import dataclass, field
        @dataclass
        class Stats:
            counts: dict = field(default_factory=lambda: defaultdict(lambda: 1))
        def read(stats):
            return stats.counts['a']
    """
    assert_repaired(guarded(top, "in_worker(read, Stats())"), RULE)


def test_super_with_both_arguments_does_not_depend_on_its_place():
    top = """
        class Base:
            def get(self):
                return 1
        class Data(Base):
            def get(self):
                return lambda: super(Data, self).get()
    """
    assert_repaired(guarded(top, "in_worker(Data().get())"), RULE)


def test_a_context_manager_moves_with_what_it_captures():
    top = """
        import contextlib
        def make(name):
            @contextlib.contextmanager
            def named():
                yield name
            def read():
                with named() as found:
                    return found
            return read
    """
    assert_repaired(guarded(top, "in_worker(make('a'))"), RULE)


def test_a_factory_in_a_variable_that_counts_its_own_table():
    top = """
        from collections import defaultdict
        class Labels:
            def __init__(self):
                default_factory = lambda: len(self.ids)
                self.ids = defaultdict(default_factory)
            def __call__(self):
                return self.ids['b'], self.ids['a']
    """
    assert_repaired(guarded(top, "labels = Labels()\nlabels.ids['a']\nin_worker(labels)"), RULE)


def test_a_keyword_that_is_named_like_the_star_parameter():
    script = """
    import multiprocessing

    def show(step):
        print(step(1))

    def start(*args, **kwargs):
        return multiprocessing.Process(*args, **kwargs)

    if __name__ == "__main__":
        process = start(target=show, args=(lambda x: x + 1,))
        process.start()
        process.join()
    """
    assert "lambda" not in assert_repaired({"train.py": script})["train.py"]
