"""The lmdb helper, with locking on and off, under each start method."""

import ast
from pathlib import Path

import pytest

import support
from support.handles import RULE
from support.programs import output_of
from support.trees import rewrite

MATRIX = Path(support.__file__).with_name("lmdb_matrix.py").read_text()
DATA = """
    from multiprocessing import Process
    from threading import Thread

    import lmdb


    class Data:
        def __init__(self, path, lock):
            self.env = lmdb.open(path, readonly=True, lock=lock)

        def __getitem__(self, i):
            with self.env.begin() as txn:
                return txn.get(b"%d" % i)

        def close(self):
            self.env.close()


    class Transactions:
        def __init__(self, path, lock):
            self.txn = lmdb.open(path, readonly=True, lock=lock).begin()

        def __getitem__(self, i):
            return self.txn.get(b"%d" % i)


    def send(*args):
        Process(target=print, args=(Data(*args), Transactions(*args)))
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_every_scenario(method):
    files = rewrite({"data.py": DATA}, RULE) | {"matrix.py": MATRIX}
    assert output_of(files, method, [f"matrix.py {method}"]) == "20 passed\n"


def test_the_helpers_are_python_3_6():
    after = rewrite({"data.py": DATA}, RULE)["data.py"]
    assert "class _LazyLmdb" in after
    ast.parse(after, feature_version=(3, 6))
