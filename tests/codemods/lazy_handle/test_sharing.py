"""One copy of the helpers for a package, and files that change under a running program."""

import pytest

from support.programs import ProgramFailed, assert_repaired, output_of
from support.trees import rewrite

RULE = "lazy-handle"
DATA = """
    import lmdb
    class Data:
        def __init__(self):
            self.handle = {}
        def read(self):
            {}
"""
LMDB = DATA.format(
    'lmdb.open("db", readonly=True, lock={})', "print(self.handle.begin().get(b'k'), flush=True)"
)
FILE = DATA.format('open("db/note")', "self.handle.seek(0); print(self.handle.read(), flush=True)")
MAKE = """
    import lmdb, pathlib, shutil, sys
    shutil.rmtree("db", ignore_errors=True)
    with lmdb.open("db").begin(write=True) as txn:
        txn.put(b"k", sys.argv[1].encode())
    pathlib.Path("db/note").write_text(sys.argv[1])
"""
TRAIN = """
    import multiprocessing, subprocess, sys
    from data import {0}
    if __name__ == "__main__":
        for data in [{1}]:
            if sys.argv[1:]:
                subprocess.run([sys.executable, "make.py", "new"])
            worker = multiprocessing.Process(target=data.read)
            worker.start()
            worker.join()
            assert not worker.exitcode
"""


def package(**modules):
    train = TRAIN.format(", ".join(modules), ", ".join(f"{name}.Data()" for name in modules))
    files = {f"data/{name}.py": text for name, text in modules.items()}
    return files | {"data/__init__.py": "", "make.py": MAKE, "train.py": train}


def test_files_of_a_package_share_one_module():
    files = package(rows=LMDB.format(False), notes=FILE)
    after = assert_repaired(files, RULE, setup=["make.py old"])
    assert "class LazyFile" in after["data/lazy_handles.py"]
    assert "from .lazy_handles import ReadOnlyLmdb" in after["data/rows.py"]


@pytest.mark.parametrize("text", [LMDB.format(False), LMDB.format(True), FILE])
def test_a_worker_reads_what_the_parent_opened_or_stops(text):
    after, run = rewrite(package(rows=text), RULE), ["train.py replace"]
    assert "old" in output_of(after, "fork", run, ["make.py old"])
    with pytest.raises(ProgramFailed, match=r"RuntimeError: .*(was replaced|has changed)"):
        output_of(after, "spawn", run, ["make.py old"])
