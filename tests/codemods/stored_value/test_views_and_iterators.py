"""Dict views and lazy iterators: a list must never change what a worker sees."""

import textwrap

import pytest

from support.epochs import program
from support.programs import assert_repaired
from support.trees import assert_declined, assert_untouched, findings, rewrite

RULE = "stored-value"
HEAD = "import collections, glob, itertools, json, os, pathlib, random, re\n"


def source(init, read, extra="", base=""):
    init = textwrap.indent(init, " " * 8)
    return f"""{HEAD}{textwrap.dedent(extra)}
class Data({base}):
    def __init__(self, table):
        self.table = table
{init}

    def __iter__(self):
        {read}
"""


def script(init, read, extra="", then=""):
    main = f"table = {{'b': 1, 'a': 2}}\ndata = Data(table)\n{then}\nepoch(data)\nepoch(data)"
    return program(source(init, read, extra), main)


def dataset(init, read="yield from self.x", extra=""):
    extra = "from torch.utils.data import IterableDataset\n" + textwrap.dedent(extra)
    return source(init, read, extra, "IterableDataset")


@pytest.mark.parametrize(
    ("init", "read", "then"),
    [
        ("self.x = table.items()", "yield from self.x", ""),
        ("self.x = table.keys()", "yield sorted(self.x & {'a', 'z'})", ""),
        ("self.x = table.keys()", "yield 'a' in self.x, list(self.x)", ""),
        ("self.x = table.keys()", "yield len(self.x), list(self.x)", "table['c'] = 3"),
        ("self.x = {'k': table.values()}", "yield from self.x['k']", ""),
        ("self.x = (k * 2 for k in table)", "yield next(self.x), list(self.x)", ""),
        ("self.x = (k for k in table)", "yield 'b' in self.x, 'b' in self.x", ""),
        (
            "self.x = (k for k in table)\nself.n = len(list(self.x))",
            "yield self.n, list(self.x)",
            "",
        ),
        ("self.x = enumerate(k for k in table)", "yield from self.x", ""),
        ("self.x = filter(lambda k: k > 'a', table)", "yield from self.x", ""),
        ("self.x = pathlib.Path('.').glob('*.py')", "yield sorted(map(str, self.x))", ""),
        ("self.x = pathlib.Path('.').iterdir()", "yield sorted(p.name for p in self.x)", ""),
        ("self.x = (l.strip() for l in open('epochs.py'))", "yield 1", ""),
    ],
)
def test_same_items_under_spawn(init, read, then):
    assert_repaired(script(init, read, then=then), RULE)


def test_a_generator_function():
    extra = """
        def pairs(table):
            seen = []
            for key in sorted(table):
                seen.append(key)
                yield key, len(seen)

        def batches(table):
            batch = []
            for pair in pairs(table):
                batch.append(pair)
                yield batch
                batch = []
    """
    assert_repaired(script("self.x = batches(table)", "yield from self.x", extra), RULE)


def test_what_a_process_does_with_its_arguments_counts():
    definitions = """
        import multiprocessing

        def work(names, numbers):
            print(sorted(names - {"a"}), next(numbers), list(numbers))
    """
    main = """
        table = {"a": 1, "b": 2}
        args = (table.keys(), (n + 1 for n in range(3)))
        child = multiprocessing.Process(target=work, args=args)
        child.start()
        child.join()
    """
    assert_repaired(program(definitions, main), RULE)


@pytest.mark.parametrize(
    ("init", "read", "expected"),
    [
        ("self.x = table.values()", "yield from self.x", "list(table.values())"),
        ("self.x = table.keys()", "yield 1 in self.x", "set(table.keys())"),
        ("self.x = table.keys()", "yield 1 in self.x, [*self.x]", "dict.fromkeys(table.keys())"),
        ("self.x = (k for k in table)", "return iter(self.x)", "= [k for k in table]"),
        ("self.x = (k for k in table)", "return self.x", "= iter([k for k in table])"),
        ("self.x = iter(k for k in table)", "yield from self.x", "list(iter(k for k in table))"),
        ("self.x = []\nself.x.append(k for k in table)", "yield from self.x[0]", "([k for k in"),
        ("self.x = os.walk(table)", "yield from self.x", "_Restartable(os.walk, table)"),
        ("self.x = table.keys()", "assert isinstance(self.x, list)", "list(table.keys())"),
        ("d = {}\nd['a'] = 1\nself.x = d.keys()", "yield from self.x", "list(d.keys())"),
    ],
)
def test_form_of_the_copy(init, read, expected):
    assert expected in rewrite(dataset(init, read), RULE)["train.py"]


def test_a_second_pass_still_finds_it_empty():
    read = "yield from (k for _ in range(2) for k in self.x)"
    assert "iter([" in rewrite(dataset("self.x = (k for k in table)", read), RULE)["train.py"]


GENERATORS = """
    def forever():
        while True:
            yield 1

    def windows(table):
        seen = []
        for key in table:
            seen.append(key)
            yield seen

    def chunks(items):
        rest = iter(items)
        for first in rest:
            yield [first, *itertools.islice(rest, 1)]

    def shrinking(rows):
        for row in rows:
            row *= 2
            yield len(row)

    def noisy(table):
        print("reading")
        yield from table
"""


@pytest.mark.parametrize(
    "init",
    [
        "self.x = (n for n in itertools.count())",
        "self.x = itertools.cycle(k for k in table)",
        "self.x = (n for n in range(10**12))",
        "self.x = (n for n in iter(int, 1))",
        "self.x = map(lambda k: print(k), table)",
        "self.x = forever()",
        "self.x = noisy(table)",
        "self.n = 1\nself.x = (k * self.n for k in table)\nself.n = 2",
        "keys = []\nself.x = (k for k in keys)\nkeys.append(1)",
        "self.x = windows(table)",
        "self.x = chunks('abcde')",
        "self.x = shrinking([[1], [2]])",
        "d = collections.defaultdict(int)\nself.x = (d[k] + len(d) for k in table)",
        "self.x = pathlib.Path('.').glob('*.new')\npathlib.Path('.', 'a.new').touch()",
        "it = iter(table)\nself.x = (k for k in it)\nnext(it)",
    ],
)
def test_what_no_list_could_replace_gives_the_same_items(init):
    assert_repaired(script(init, "yield from map(str, itertools.islice(self.x, 3))", GENERATORS))


@pytest.mark.parametrize(
    "init",
    [
        "self.x = (random.random() for k in table)",
        "self.x = (load(k) for k in table)",
        "n = 1\nself.x = (k * n for k in table)\nn = 2",
        "keys = [1, 2]\nself.x = map(lambda k: k, keys)\nrandom.shuffle(keys)",
        "self.x = (table.pop() for _ in range(2))",
        "self.x = (json.load(open(k)) for k in table)",
        "import queue\nq = queue.Queue()\nself.x = (q.get() for k in table)",
    ],
)
def test_items_with_effects_are_not_worked_out_early(init):
    after = rewrite(dataset(init, extra="from somelib import load"), RULE)["train.py"]
    assert "self.x = _Restartable(" in after


@pytest.mark.parametrize(
    ("init", "because"),
    [
        ("self.x = []\nfor n in (1, 2):\n    self.x.append(k * n for k in table)", "set again"),
        ("self.x = (k for k in table)\nself.x.close()", "`.close`"),
        ("self.x = os.scandir(table)", "items can't be pickled"),
        ("f = open(table)\nself.x = (line for line in f)", "stream"),
        ("self.x = table.iterdir()\n(table / 'new').touch()", "folder may change"),
        ("d = json.loads(table)\nself.x = d['a'].values()\nd['a']['b'] = 1", "follows later"),
        ("self.x = table.keys()\nisinstance(self.x, list)", "take a copy for"),
        ("self.x = (k for k in table)\ninspect.isgenerator(self.x)", "whether it is a generator"),
        ("o = argparse.Namespace()\nself.x = vars(o).items()\no.a = 1", "follows later changes"),
        ("self.x = table.__dict__.items()\ntable.__dict__['a'] = 1", "follows later changes"),
        ("d = {}\nself.x = d.values()\nd['a'] = 1", "follows later changes"),
        ("self.x = table.values()\nself.table['a'] = 1", "follows later changes"),
        ("d = collections.defaultdict(int)\nself.x = d.items()\nd['a']", "follows later changes"),
        ("self.x = table.items()\nself.y = self.x & {1}", "used as a set"),
        ("list = [1]\nself.x = table.values()", "not the builtin"),
    ],
)
def test_declined(init, because):
    assert_declined(dataset(init), RULE, because)


@pytest.mark.parametrize(
    ("init", "then"),
    [
        ("self.x = table.values()", "table['c'] = 3"),
        ("self.x = table.values()", "data.table.update(c=3)"),
        ("self.x = table.values()", "grow(table)"),
        ("self.rows = [[1]]\nself.x = (len(r) for r in self.rows)", "data.rows[0].append(1)"),
        ("self.n = 1\nself.x = (k * self.n for k in table)", "data.n = 2"),
        ("self.x = (k * SCALE for k in table)", "rescale()"),
    ],
)
def test_the_script_changes_the_input_later(init, then):
    extra = """
        SCALE = 1

        def grow(table):
            table["c"] = 3

        def rescale():
            global SCALE
            SCALE = 2
    """
    files = script(init, "yield from self.x", extra, then)
    if "values" in init:
        assert_declined(files, RULE, "train.py:")
    else:
        assert_repaired(files)


def test_a_dict_filled_by_a_helper_beforehand():
    extra = """
        def fill(table):
            table["c"] = 3
    """
    files = script("fill(table)\nself.x = table.values()", "yield from self.x", extra)
    assert "list(table.values())" in assert_repaired(files, RULE)["train.py"]


@pytest.mark.parametrize(
    "init",
    [
        "self.x = list(table.items())",
        "self.x = sorted(table.keys())",
        "self.x = dict(table.items())",
        "self.x = dict(zip(table.keys(), table.values()))",
        "self.x = tuple(k for k in table)",
        "self.x = sum(len(k) for k in table)",
        "self.x = map(str, table.keys())",
        "self.x = zip(table.keys(), table.values())",
        "self.x = iter(table.values())",
        "self.x, self.y = (k for k in table)",
        "self.x, self.y = map(lambda k: k, table)",
        "self.x = glob.glob(table)",
        "self.x = table.values()\nself.x = list(self.x)",
        "self.x = table.values",
        "import pandas\nself.x = pandas.read_csv(table).keys()",
        "self.x = table.values()\nself.n = self.x.shape",
    ],
)
def test_already_picklable(init):
    assert_untouched(dataset(init), RULE)


def test_what_a_worker_builds_for_itself():
    assert_untouched(dataset("pass", "self.x = (k for k in self.table); return self.x"), RULE)


def test_checkpoints_have_views_fixed_but_not_generators():
    saved = """
        import torch

        classes = {"cat": 0}
        torch.save({"names": classes.keys(), "ids": (n for n in range(3))}, "a.pt")
    """
    assert [each.message.split("`")[1] for each in findings(saved, RULE)] == ["classes.keys()"]


def test_iterators_that_are_only_put_in_a_list_are_made_again():
    assert_repaired(
        """
        from torch.utils.data import DataLoader, Dataset
        class Mixed(Dataset):
            def __init__(self):
                self.streams = []
                for size in (1, 2):
                    self.streams.append(iter(DataLoader(range(6), batch_size=size)))
            def __len__(self):
                return 4
            def __getitem__(self, index):
                return next(self.streams[index % 2]).sum()
        if __name__ == "__main__":
            print(list(DataLoader(Mixed(), num_workers=1)))
        """,
        "stored-value",
    )


@pytest.mark.parametrize(
    "read",
    ["yield next(self.x)", "yield from zip(range(2), self.x)", "for n in self.x: yield n; break"],
)
def test_a_row_that_is_never_reached_is_not_converted(read):
    files = script("self.x = (int(row) for row in ['1', '2', ''])", read)
    assert "_Restartable(" in assert_repaired(files)["train.py"]


def test_an_iterator_that_reads_its_own_holder():
    init = "self.x = (abs(self.table[key]) for key in 'abab')\nself.first = next(self.x)"
    assert_repaired(script(init, "yield next(self.x)"))


def test_a_generator_that_works_in_place_is_not_replayed():
    init = "self.x = shrinking([[1], [2]])\nself.first = next(self.x)"
    assert_declined(script(init, "yield next(self.x)", GENERATORS), RULE, "in place")
