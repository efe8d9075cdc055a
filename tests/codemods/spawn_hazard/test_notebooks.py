"""A notebook's code moves where workers can import it, and the rest of the file keeps its bytes."""

import json
import textwrap

import nbformat
import pytest
from nbclient import NotebookClient

from support.programs import START_METHOD_HOOK, assert_repaired
from support.trees import assert_declined, findings, rewrite, write_files
from support.workers import WORKER

RULE = "spawn-hazard"
CELLS = "json.load(open('a.ipynb'))['cells']"
RUN = f"""-c "import json; [exec(''.join(c['source']), globals()) for c in {CELLS}]" """


def notebook(*sources):
    cells = [nbformat.v4.new_code_cell(textwrap.dedent(each).strip("\n")) for each in sources]
    return nbformat.writes(nbformat.v4.new_notebook(cells=cells)) + "\n"


def lesson(*sources):
    return {"a.ipynb": notebook("from worker import in_worker", *sources), "worker.py": WORKER}


def sources_in(text):
    return ["".join(cell["source"]) for cell in json.loads(text)["cells"]]


REPAIRED = {
    "variable that changes between cells": lesson(
        "size = 1\n\n# Pads a word.\ndef pad(word):\n    return word * size  # for now",
        "in_worker(pad, 'a')",
        "size = 3\nin_worker(pad, 'a')\nprint(pad('b'))",
    ),
    "lambda": lesson("import math\nk = 2", "in_worker(lambda x: math.floor(x * k), 1.7)"),
    "base class, helper and a constant default": lesson(
        "import os.path\nWIDTH = 4  # characters",
        "def name_of(path):\n    return os.path.basename(path)",
        "class Base:\n    def __init__(self, width=WIDTH):\n        self.width = width",
        """
        class Names(Base):
            def __call__(self):
                return name_of('a/b').rjust(self.width)
            def show(self):
                print(note())
        """,
        "def note():\n    return WIDTH",
        "in_worker(Names())\nNames().show()",
    ),
    "defined twice": lesson(
        "def step():\n    return 1\ndef run():\n    return step()",
        "in_worker(run)",
        "def step():\n    return 2",
        "in_worker(run)\nin_worker(step)",
    ),
    "class of settings that a cell changes": lesson(
        "class CFG:\n    size = 1\ndef read():\n    return CFG.size",
        "CFG.size = 2\nin_worker(read)",
    ),
    "optional import": lesson(
        "try:\n    import absent\nexcept ImportError:\n    pass",
        "class Rows:\n    def __call__(self):\n        return 1\n"
        "    def log(self):\n        absent.log()",
        "in_worker(Rows())",
    ),
    "environment that changes between two definitions": lesson(
        "import os\ndef helper():\n    return 1",
        "os.environ['SPLIT'] = 'val'",
        "def read(split=os.getenv('SPLIT')):\n    return helper(), split",
        "in_worker(read)",
    ),
    "import below the path that it needs": lesson(
        "def read(late=False):\n    return late and shown.x",
        "import sys\nsys.path.append('lib')\nimport shown",
        "in_worker(read, True)",
    )
    | {"lib/shown.py": "x = 3\n"},
    "star import that hides a builtin": lesson(
        "from math import *", "def read():\n    return pow(2, 3)", "in_worker(read)"
    ),
    "submodule that another import loads": lesson(
        "import xml\nfrom xml import sax",
        "def read():\n    return xml.sax.__name__",
        "in_worker(read)",
    ),
    "default factory": lesson(
        "from dataclasses import dataclass, field\ndef names():\n    return list(NAMES)",
        "@dataclass\nclass Row:\n    names: list = field(default_factory=names)",
        "NAMES = ['a']\ndef read():\n    return Row().names",
        "in_worker(read)",
    ),
    "namedtuple and a setting": lesson(
        "import collections, sys\nRow = collections.namedtuple('Row', 'a')\n"
        "sys.setrecursionlimit(2222)",
        "def read(row):\n    return row, sys.getrecursionlimit()",
        "in_worker(read, Row(1))",
    ),
}


@pytest.mark.parametrize("files", REPAIRED.values(), ids=REPAIRED)
def test_prints_the_same_under_spawn(files):
    after = assert_repaired(files, run=[RUN])
    nbformat.validate(nbformat.reads(after["a.ipynb"], as_version=4))


def printed_in_kernel(folder, method, monkeypatch):
    monkeypatch.setenv("START_METHOD", method)
    monkeypatch.setenv("PYTHONPATH", str(START_METHOD_HOOK))
    book = nbformat.read(folder / "a.ipynb", as_version=4)
    nbformat.validate(book)
    NotebookClient(book, timeout=120, resources={"metadata": {"path": folder}}).execute()
    return book.cells[-1].outputs[-1].data["text/plain"]


LOADER = [
    "%config Completer.use_jedi = False\nimport multiprocessing\n"
    "import torch\nfrom torch.utils.data import DataLoader, Dataset",
    """
    class Squares(Dataset):
        def __len__(self):
            return 3

        def __getitem__(self, i):
            return i * i * {}, torch.utils.data.get_worker_info() is not None
    """,
    "%%time\nscale = 2\n"
    "loader = DataLoader(Squares(), 3, num_workers=1, collate_fn=lambda b: b[1:])",
    "list(loader), multiprocessing.get_start_method()",
]


@pytest.mark.parametrize(("factor", "remark"), [("scale", ""), ("2", "  # also on Colab")])
def test_runs_in_a_kernel_under_spawn(tmp_path, monkeypatch, factor, remark):
    cells = [LOADER[0] + remark, LOADER[1].format(factor), *LOADER[2:]]
    after = rewrite({"a.ipynb": notebook(*cells)})
    # A notebook that is opened by itself writes its modules when it runs.
    assert (list(after) == ["a.ipynb"]) == bool(remark)
    printed = printed_in_kernel(write_files(tmp_path, after), "spawn", monkeypatch)
    assert printed == "([[(2, True), (8, True)]], 'spawn')"


@pytest.mark.parametrize("layout", [{"indent": 1}, {"indent": 2, "ensure_ascii": False}, {}])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_all_else_keeps_its_bytes(layout, newline):
    book = json.loads(
        notebook("from worker import in_worker", "x = 'é'\ndef f():\n    pass", "in_worker(f)")
    )
    book["cells"][1]["outputs"] = [{"output_type": "stream", "name": "stdout", "text": ["é\n"]}]
    book["metadata"]["source"] = {"cells": 1.50}

    def written():
        return json.dumps(book, **layout).replace("\n", newline).encode()

    after = rewrite({"a.ipynb": written(), "worker.py": WORKER})["a.ipynb"]
    book["cells"][1]["source"] = ["x = 'é'\n", "from a_workers import f"]
    assert after.encode() == written()


DECLINED = {
    "depends on being in the notebook": ("n = 0\ndef f():\n    global n\n    n += 1",),
    "when it is defined": ("n = len(open('x').read())\ndef f(n=n):\n    return n",),
    "changes its folder": ("%cd data", "def f():\n    pass"),
    "without the files beside it": ("root = '/kaggle/input'\ndef f():\n    return root",),
    "an open file": ("log = open('x', 'w')\ndef f():\n    log.write('a')",),
    "which its imports go by": ("import os\nif os.sep:\n    os.chdir('a')", "def f():\n    pass"),
    "while it is defined": ("def g():\n    return n", "n = 1\ndef f(k=g()):\n    pass"),
    "hides the builtin": ("def f():\n    return sum([1])", "sum = 0"),
    "adds to `f`": (
        "import functools\n@functools.singledispatch\ndef f(x):\n    pass",
        "@f.register(int)\ndef _(x):\n    pass",
    ),
    "change a magic": ("def f():\n    !ls",),
    "by name": ("import pickle\ndef f():\n    pass\npickle.dumps(f)",),
}


@pytest.mark.parametrize(("reason", "cells"), DECLINED.items(), ids=DECLINED)
def test_declines(reason, cells):
    start = "import multiprocessing\nmultiprocessing.Process(target=f).start()"
    assert_declined({"a.ipynb": notebook(*cells, start)}, RULE, reason)


def test_a_finding_names_its_cell_and_line():
    cells = [
        "%matplotlib inline\n!pip install torch\nfrom torch.utils.data import DataLoader, Dataset",
        "%%bash\nls -l | wc",
        "files = !ls\nclass Rows(Dataset):\n    pass",
        "%%time\nDataLoader(Rows(), num_workers=2, collate_fn=lambda b: b)",
    ]
    found = findings({"a.ipynb": notebook(*cells)}, RULE, "local-callable")
    assert [(f.rule, f.place.cell, f.place.line) for f in found] == [
        (RULE, 3, 2),
        ("local-callable", 4, 2),
    ]
    after = sources_in(rewrite({"a.ipynb": notebook(*cells)})["a.ipynb"])
    assert after[:2] == cells[:2]
    assert after[2] == "files = !ls\nfrom a_workers import Rows"
    assert after[3].startswith("%%time\n")


def test_a_type_in_quotes_is_imported_too():
    files = lesson(
        "from pathlib import Path", "def name(a: 'Path'):\n    pass", "in_worker(name, 1)"
    )
    assert "from pathlib import Path" in rewrite(files, RULE)["a_workers.py"]


def test_a_subclass_of_partial_that_a_hoist_adds_moves_too():
    cell = """
        import copy
        def make(seen):
            return [lambda: seen.append(1) or len(seen)]
        steps = make([])
        print(copy.deepcopy(steps)[0]())
        in_worker(steps[0])
        """
    assert_repaired(lesson(cell), run=[RUN])


def test_a_module_that_changes_the_folder_for_the_notebook():
    files = lesson("import begin", "def f():\n    pass", "in_worker(f)")
    assert_declined(files | {"begin.py": "import os\nos.chdir('..')\n"}, RULE, "changes its folder")
