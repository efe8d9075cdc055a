"""Small torch-free programs that send a dataset with an open handle to another process."""

import functools
import sqlite3
import tempfile
import textwrap
import zipfile
from pathlib import Path

from .programs import assert_repaired

RULE = "lazy-handle"
_DRIVER = """

def show(ds):
    print([ds[i] for i in (1, 0)], flush=True)


if __name__ == "__main__":
    import multiprocessing

    ds = build()
    worker = multiprocessing.Process(target=show, args=(ds,))
    worker.start()
    worker.join()
    assert worker.exitcode == 0
    show(ds)
"""


def program(code, build="Data()", **modules):
    """`build` makes the dataset, unless the code has a function of that name."""
    code = textwrap.dedent(code).lstrip("\n")
    if "def build(" not in code:
        code += f"\n\ndef build():\n    return {build}\n"
    return {"train.py": code + _DRIVER} | {f"{name}.py": text for name, text in modules.items()}


def dataset(imports, init, item, more="", build="Data()"):
    """A program around one class, from the bodies of its methods."""

    def block(code, depth):
        return textwrap.indent(textwrap.dedent(code).strip("\n"), "    " * depth)

    methods = f"    def __init__(self):\n{block(init, 2)}\n\n"
    methods += f"    def __getitem__(self, i):\n{block(item, 2)}\n\n{block(more, 1)}"
    return program(f"import {imports}\n\n\nclass Data:\n{methods.rstrip()}\n", build)


@functools.cache
def data_files():
    import h5py
    import lmdb
    import numpy as np

    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for name in ("db", "other"):
            with lmdb.open(str(root / name), map_size=1 << 20, max_dbs=1) as env:
                labels = env.open_db(b"labels")
                with env.begin(write=True) as txn:
                    for i in range(2):
                        txn.put(b"%d" % i, b"%s-%d" % (name.encode(), i))
                        txn.put(b"%d" % i, b"label-%d" % i, db=labels)
        with h5py.File(root / "data.h5", "w") as file:
            file["x"], file["train/y"] = [10, 11], [20, 21]
        np.savez(root / "data.npz", x=[30, 31])
        with zipfile.ZipFile(root / "data.zip", "w") as archive:
            archive.writestr("0", "zero")
            archive.writestr("1", "one")
        db = sqlite3.connect(root / "data.db")
        db.executescript("create table t (i, v); insert into t values (0, 'a'), (1, 'b');")
        db.close()
        (root / "lines.txt").write_text("abc\ndef\n")
        paths = (path for path in root.rglob("*") if path.is_file())
        return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def repaired(files):
    """The new train.py, which prints under each start method what the old one did under fork."""
    return assert_repaired(files | data_files(), RULE)["train.py"]
