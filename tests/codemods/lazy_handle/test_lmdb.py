"""lmdb environments, transactions, cursors and named databases."""

import pytest

from support.handles import RULE, data_files, dataset, program, repaired
from support.programs import assert_repaired, output_of
from support.trees import assert_declined, assert_untouched, findings, rewrite

OPEN = 'lmdb.open("db", readonly=True, lock=False)'
READ = 'return self.env.begin().get(b"%d" % i)'
READ_TXN = 'return self.txn.get(b"%d" % i)'


def lmdb_data(init, item=READ, more="", build="Data()"):
    return dataset("lmdb", init.replace("OPEN", OPEN), item, more.replace("OPEN", OPEN), build)


FILLED = """
    import lmdb
    from torch.utils.data import DataLoader, Dataset
    class Rows(Dataset):
        def __init__(self, path, lock):
            self.env = lmdb.open(path, lock=lock, readonly=False, max_readers=8)
            self.add(b"0")
        def add(self, key):
            with self.env.begin(write=True) as txn:
                txn.put(key, key * 2)
        def __len__(self):
            return self.env.stat()["entries"]
        def __getitem__(self, i):
            return self.env.begin().get(b"%d" % i)
    if __name__ == "__main__":
        import sys
        rows = Rows("rows%d" % __import__("os").getpid(), len(sys.argv) == 1)
        for key in (b"1", b"2"):
            rows.add(key)
            print(list(DataLoader(rows, num_workers=1)))
"""


def test_a_database_that_the_parent_fills_between_epochs():
    after = assert_repaired({"train.py": FILLED}, RULE)
    assert "made_again(lmdb.open, path, lock=lock" in after["train.py"]


def test_a_property_keeps_the_name_and_gives_the_real_environment():
    item = "return type(self.env) is lmdb.Environment, lmdb.Transaction(self.env).get(b'0')"
    after = repaired(lmdb_data("self.env = OPEN", item))
    assert 'self._env = _ReadOnlyLmdb("db", readonly=True, lock=False)' in after
    assert "setter" not in after
    assert "_StandIn" not in after


def test_the_finding_shows_the_chain():
    [found] = findings(lmdb_data("self.env = OPEN"), RULE)
    assert found.message == "`self.env` is an lmdb environment, which cannot be pickled."
    assert found.evidence[0].note == "stored as `self.env`"
    assert found.evidence[-1].note == "sent to another process here"


@pytest.mark.parametrize(
    "init",
    [
        "env = OPEN\nwith env.begin() as txn:\n    self.n = txn.stat()['entries']\nself.env = env",
        "self.env = env = OPEN\nself.n = env.stat()['entries']",
        "self.env, self.n = OPEN, 2",
        "self.env: object = OPEN",
        "self.env = OPEN if len('db') else None",
        "if len('db'):\n    self.env = OPEN\nelse:\n    self.env = None",
        "self._env = 'taken'\nself.env = OPEN",
        "self.env = lmdb.open('db', lock=False)",
        "self.env = lmdb.open('db', readonly=True)",
        "self.env = lmdb.open(path=b'db', **dict(readonly=True, lock=False))",
    ],
)
def test_ways_to_store_it(init):
    assert "Lmdb(" in repaired(lmdb_data(init))


def test_a_missing_path_still_fails_in_the_constructor():
    init = """
        try:
            self.env = lmdb.open("missing", readonly=True)
        except lmdb.Error:
            print("falling back", hasattr(self, "env"), flush=True)
            self.env = OPEN
    """
    assert repaired(lmdb_data(init)).count("self._env = _LazyLmdb(") == 2


@pytest.mark.parametrize(
    "init",
    [
        "self.txn = OPEN.begin()",
        "env = OPEN\nself.txn = env.begin(write=False)",
        "self.env = OPEN\nenv = self.env\nself.txn = env.begin()",
        "self.envs = [OPEN]\nself.txns = [env.begin() for env in self.envs]\n"
        "self.txn = self.txns[0]",
    ],
)
def test_stored_transactions(init):
    assert "_Derived(" in repaired(lmdb_data(init, READ_TXN))


def test_a_named_database_is_open_before_any_transaction_begins():
    init = """
        self.env = lmdb.open("db", readonly=True, lock=False, max_dbs=1)
        self.labels = self.env.open_db(b"labels")
        self.txn = self.env.begin(db=self.labels)
    """
    item = """
        with self.env.begin() as txn:
            return txn.get(b"%d" % i, db=self.labels), self.txn.get(b"%d" % i)
    """
    repaired(lmdb_data(init, item))


def test_a_cursor_that_is_placed_before_each_read():
    item = 'self.cursor.set_key(b"%d" % i)\nreturn self.cursor.value()'
    repaired(lmdb_data("self.cursor = OPEN.begin().cursor()", item))


def test_opened_by_a_helper_in_another_file():
    code = """
        from store import connect


        class Data:
            def __init__(self):
                self.env = connect("db")

            def __getitem__(self, i):
                return self.env.begin().get(b"%d" % i) if self.env else None
    """
    store = "import lmdb\n\n\ndef connect(path):\n    return lmdb.open(path, readonly=True)\n"
    repaired(program(code, store=store))


def test_opened_by_the_caller_and_only_a_transaction_is_kept():
    views = """
        class View:
            def __init__(self, db):
                self.txn = db.begin()

            def __getitem__(self, i):
                return self.txn.get(b"%d" % i)
    """
    repaired(program("import lmdb\nfrom views import View\n", f"View({OPEN})", views=views))


@pytest.mark.parametrize(
    "head",
    [
        "class Data:\n    __slots__ = ('env',)\n",
        "class Data:\n    env = None\n",
        "@dataclasses.dataclass\nclass Data:\n    env: object = None\n",
    ],
)
def test_classes_that_cannot_have_the_property(head):
    methods = f"    def connect(self):\n        self.env = {OPEN}\n        return self\n\n"
    methods += f"    def __getitem__(self, i):\n        {READ}\n"
    code = f"import dataclasses\nimport lmdb\n\n\n{head}\n{methods}"
    assert "self.env = _StandIn(" in repaired(program(code, "Data().connect()"))


def test_a_dataclass_field():
    code = f"""
        import dataclasses
        import lmdb


        @dataclasses.dataclass
        class Data:
            env: object

            def __getitem__(self, i):
                {READ}
    """
    repaired(program(code, f"Data({OPEN})"))


def test_bound_by_partial():
    code = f"""
        import functools
        import lmdb


        def read(txn, i):
            return txn.get(b"%d" % i)


        class Data:
            def __init__(self):
                self.read = functools.partial(read, {OPEN}.begin())

            def __getitem__(self, i):
                return self.read(i)
    """
    repaired(program(code))


def test_captured_by_a_lambda():
    files = lmdb_data(
        'env = OPEN\nself.read = lambda i: env.begin().get(b"%d" % i)', "return self.read(i)"
    )
    after = rewrite(files | data_files(), "local-callable", RULE)
    assert output_of(after, "spawn") == output_of(files | data_files(), "fork")


def test_subclasses_and_outside_writers():
    code = f"""
        import lmdb


        class Base:
            def __init__(self):
                self.env = {OPEN}

            def __getitem__(self, i):
                return hasattr(self, "env") and self.env and self.env.begin().get(b"%d" % i)


        class Data(Base):
            def switch(self):
                self.env = lmdb.open("other", readonly=True, lock=False)


        def build():
            ds = Data()
            ds.env = None
            print(ds[0])
            del ds.env
            print(ds[0], flush=True)
            ds.switch()
            return ds
    """
    after = repaired(program(code))
    assert after.count("@property") == 1
    assert "@env.deleter" in after


def test_a_subclass_in_another_file_opens_its_own():
    base = lmdb_data("self.env = OPEN")["train.py"].partition("def build")[0]
    code = """
        import lmdb
        from base import Data


        class Other(Data):
            def __init__(self):
                self.env = lmdb.open("other", readonly=True, lock=False)


        class Both:
            def __init__(self):
                self.parts = [Data(), Other()]

            def __getitem__(self, i):
                return [part[i] for part in self.parts]
    """
    repaired(program(code, "Both()", base=base))


def test_closing_one_dataset_leaves_its_sibling_open():
    code = f"""
        import lmdb


        class Data:
            def __init__(self):
                self.env = {OPEN}

            def __getitem__(self, i):
                {READ}


        def build():
            first, second = Data(), Data()
            first.env.close()
            print(second[0], flush=True)
            second.env.close()
            lmdb.open("db").close()
            return Data()
    """
    after = rewrite(program(code) | data_files(), RULE)
    for method in ("fork", "spawn"):
        assert output_of(after, method) == "b'db-0'\n" + "[b'db-1', b'db-0']\n" * 2


def test_lazy_but_opened_by_len_in_the_parent():
    more = """
        def connect(self):
            if self.env is None:
                self.env = OPEN

        def __len__(self):
            self.connect()
            return self.env.stat()["entries"]
    """
    files = lmdb_data("self.env = None", f"self.connect()\n{READ}", more)
    files["train.py"] = files["train.py"].replace("ds = build()", "ds = build(); len(ds)")
    assert "Lmdb(" in repaired(files)


def test_an_optional_import_stays_optional():
    files = dataset("os", f"import lmdb\n\nself.env = {OPEN}", READ)
    after = repaired(files)
    assert "\nimport lmdb" not in after
    assert after.count("import lmdb") == 1


def test_an_import_that_may_fail():
    files = lmdb_data("self.env = OPEN")
    guarded = "try:\n    import lmdb\nexcept ImportError:\n    lmdb = None\n"
    after = repaired({"train.py": files["train.py"].replace("import lmdb\n", guarded)})
    assert after.count("import lmdb") == 1


def test_follows_the_style_of_the_file():
    init = "self.env = lmdb.open('db',\n                     readonly=True)  # fast"
    files = lmdb_data(init)
    aligned = rewrite(files, RULE)["train.py"]
    assert "self._env = _LazyLmdb('db',\n" + " " * 30 + "readonly=True)  # fast" in aligned
    foreign = files["train.py"].replace("    ", "\t").replace('"', "'").replace("\n", "\r\n")
    after = rewrite(foreign.encode(), RULE)["train.py"]
    assert "\t\treturn self._env.get()\r\n" in after
    assert "'data.mdb'" in after
    assert "\n" not in after.replace("\r\n", "")


@pytest.mark.parametrize(
    ("init", "item", "because"),
    [
        (
            "self.env = lmdb.open('db', lock=False)",
            "self.env.begin(write=True).put(b'', b'')",
            "written to",
        ),
        ("self.env = lmdb.open('db', lock=False)", "self.env.begin(write=i > 0)", "written to"),
        (
            "self.env = lmdb.open('db', lock=False)",
            "lmdb.Transaction(self.env, write=True)",
            "may write",
        ),
        ("self.env = lmdb.open('db', readonly=True, max_readers=1)", READ, "reader slot"),
        ("self.env = OPEN", "return self.env.path()", "resolved path"),
        ("self.c = OPEN.begin().cursor()", "self.c.next()\nreturn self.c.value()", "position"),
        ("self.txn = OPEN.begin()", "self.txn.abort()", "ends the transaction"),
        ("with OPEN as env:\n    self.env = env", READ, "closes it"),
        ("self.env = OPEN\nimport shutil\nshutil.rmtree('db')", READ, "gone"),
        ("self.get = OPEN.begin().get", "return self.get(i)", "look up `.get`"),
        (
            "self.env = OPEN\nself.sub = self.env.open_db(b'a', txn=self.env.begin())",
            "return self.env.begin(db=self.sub)",
            "without `txn`",
        ),
    ],
)
def test_declines(init, item, because):
    assert_declined(lmdb_data(init, item), RULE, because)


@pytest.mark.parametrize(
    ("init", "item", "more"),
    [
        ("with OPEN as env:\n    self.n = env.stat()['entries']", "return self.n", ""),
        ("self.env = OPEN\nself.env.close()\nself.env = None", "return i", ""),
        ("self.value = OPEN.begin().get(b'0')", "return self.value", ""),
        ("self.env = OPEN", READ, "def __getstate__(self):\n    return dict(vars(self), env=None)"),
        ("self.env = OPEN", READ, "def __reduce__(self):\n    return Data, ()"),
    ],
)
def test_leaves_alone(init, item, more):
    assert_untouched(lmdb_data(init, item, more), RULE)


def test_an_object_that_is_never_sent_is_left_alone():
    assert_untouched(lmdb_data("self.env = OPEN", build="[Data()[0], 1]"), RULE)
