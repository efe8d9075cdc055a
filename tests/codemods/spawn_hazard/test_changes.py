"""The parent changes the global `s` in a way that no assignment or call of a method shows."""

import pytest

from support.programs import assert_repaired
from support.trees import assert_declined, assert_untouched, rewrite
from support.workers import guarded, with_worker

SIZE = "len(open(__file__).read(9))"
LIST = "s = []\n"
ROWS = "s = [[2], [1]]\n"
PUT = LIST + "def put(x):\n    s.append(x)\n"
POOL = "from concurrent.futures import ThreadPoolExecutor\n"


def holder(*members):
    lines = ["def __init__(self): self.seen = []", "def __repr__(self): return repr(self.seen)"]
    return "class Holder:\n" + "".join(f"    {e}\n" for e in (*lines, *members)) + "s = Holder()\n"


SEEN = {
    "a dataclass's hook": (
        LIST + "import dataclasses\n@dataclasses.dataclass\nclass Task:\n    size: int\n"
        "    def __post_init__(self): s.append(self.size)",
        f"Task({SIZE})",
    ),
    "a setter that sets a global": (
        PUT + "class Task:\n    @property\n    def size(self): return s\n"
        "    @size.setter\n    def size(self, x): put(x)",
        f"task = Task()\ntask.size = {SIZE}",
    ),
    "a subclass's hook": (
        LIST + "class Base:\n    def __init_subclass__(cls): s.append(cls.size)\n"
        "def make(x):\n    class Task(Base):\n        size = x",
        f"make({SIZE})",
    ),
    "threads": (POOL + PUT, f"with ThreadPoolExecutor(1) as t:\n    list(t.map(put, [{SIZE}]))"),
    "a method under another name": (LIST, f"add = s.append\nadd({SIZE})"),
    "a method that is mapped": (LIST, f"list(map(s.append, [{SIZE}]))"),
    "its own method under another name": (
        holder("def put(self, x): self.seen.append(x)"),
        f"put = s.put\nput({SIZE})",
    ),
    "a method of its type": (LIST, f"list.append(s, {SIZE})"),
    "with": (
        holder("def __enter__(self): self.seen.append(1)", "def __exit__(self, *_): pass"),
        "with s:\n    pass",
    ),
    "a lookup that numbers keys": (
        holder("def __getitem__(self, k): self.seen.append((k, len(self.seen)))"),
        f"s[{SIZE}]",
    ),
    "a sorted copy": (ROWS, f"for row in sorted(s):\n    row.append({SIZE})"),
    "a copy's first": (ROWS, f"list(s)[0].append({SIZE})"),
    "unpacking": (ROWS, f"first, second = s\nsecond.append({SIZE})"),
    "a function that works in place": (
        "import numpy as np\ns = np.zeros(2)",
        f"np.putmask(s, [True, False], {SIZE})",
    ),
    "an output by position": ("import numpy as np\ns = np.zeros(2)", f"np.add([1, 2], {SIZE}, s)"),
    "an operator": ("import operator\ns = {}", f"operator.setitem(s, 'size', {SIZE})"),
    "a default for a key": ("s = {}", f"s.setdefault('size', {SIZE})"),
    "a parser's namespace": (
        "import argparse\ns = argparse.Namespace(size=1)",
        "parser = argparse.ArgumentParser()\nparser.add_argument('--size')\n"
        "parser.parse_args(['--size', '2'], s)",
    ),
}
UNSEEN = {
    "a method by a computed name": (
        LIST + "class Steps:\n    def do_put(self, x): s.append(x)",
        f"getattr(Steps(), 'do_' + 'put'.lower())({SIZE})",
    ),
    "an operator's method": (
        PUT + "class Task:\n    def __add__(self, x): put(x)",
        f"Task() + {SIZE}",
    ),
    "a library's callback": (PUT + "import re", f"re.sub('a', lambda m: put({SIZE}), 'a')"),
    "a key": (PUT, f"sorted([{SIZE}], key=put)"),
    "a parser's action": (
        LIST + "import argparse\nclass Put(argparse.Action):\n"
        "    def __call__(self, parser, space, x, _): s.append(x)",
        "parser = argparse.ArgumentParser()\nparser.add_argument('x', action=Put)\n"
        "parser.parse_args(['a'])",
    ),
}
READ = "\ndef read():\n    return s\n"


@pytest.mark.parametrize(("top", "main"), SEEN.values(), ids=SEEN)
def test_it_is_handed_over(top, main):
    assert_repaired(guarded(top + READ, f"{main}\nin_worker(read)"))


@pytest.mark.parametrize(("top", "main"), (SEEN | UNSEEN).values(), ids=SEEN | UNSEEN)
def test_a_new_guard_does_not_hide_it(top, main):
    script = f"from worker import in_worker\n{top}{READ}{main}\nin_worker(read)\n"
    assert_repaired(with_worker(script))


@pytest.mark.parametrize(
    ("top", "main"),
    [
        (ROWS, "rows = list(s)\nrows.append(1)"),
        (ROWS, "rows = sorted(s)\nrows[0] = 1"),
        (ROWS, "list(map(s.index, [[1]]))"),
        ("import numpy as np\ns = np.zeros(2)", "np.save('s.npy', s)"),
        ("import numpy as np\ns = np.zeros(2)", "np.testing.assert_equal(s, s)"),
        (
            holder("def __getitem__(self, k):\n        if len(self.seen) < 9: self.seen.append(k)"),
            "s[1]",
        ),
    ],
)
def test_what_only_reads_it_is_left(top, main):
    assert_untouched(guarded(f"{top}\ndef read():\n    return s\n", f"{main}\nin_worker(read)"))


def test_a_cache_that_only_workers_fill_is_not_handed_over():
    rows = "class Rows:\n    def __call__(self):\n        return s.setdefault(1, 2)\n"
    script = f"from worker import in_worker\ns = {{}}\n{rows}in_worker(Rows())\n"
    assert "worker_state.py" not in rewrite(with_worker(script))


def test_a_setter_may_change_what_workers_read_by_another_name():
    top = holder(
        "@property", "def size(self): pass", "@size.setter", "def size(self, x): self.seen = x"
    )
    assert_repaired(guarded(f"{top}def read():\n    return s.seen", "s.size = 2\nin_worker(read)"))


def test_a_table_that_is_changed_in_place():
    top = "import pandas\ns = pandas.read_csv('s.csv')" + READ
    assert (
        "inherit(" in rewrite(guarded(top, "s.dropna(inplace=True)\nin_worker(read)"))["train.py"]
    )


def test_a_context_variable_is_not_copied():
    top = "import contextvars\ns = contextvars.ContextVar('s')\ndef read():\n    return s.get()"
    assert_declined(guarded(top, "s.set(2)\nin_worker(read)"), "spawn-hazard", "context variable")
