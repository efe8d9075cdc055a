"""h5py, npz, zip, sqlite, plain files and locks."""

import pytest

from support.handles import RULE, dataset, program, repaired
from support.trees import assert_declined, assert_untouched, findings, rewrite

H5 = 'h5py.File("data.h5", "r")'
SELECT = '"select v from t where i = ?", (i,)'
CONNECT = 'self.db = sqlite3.connect("data.db")'
LINES = 'self.f = open("lines.txt", "rb")'
REWOUND = "self.f.seek(0)\nreturn self.u"
SEEK_AND_READ = "self.f.seek(4 * i)\nreturn self.f.read(3)"


@pytest.mark.parametrize(
    ("init", "item"),
    [
        ("f = h5py.File('data.h5')\nself.x = f.get('x')\nself.y = f['train/y'][:]", "self.x[i]"),
        (f"self.x = {H5}['train']['y']", "self.x[i]"),
        (f"group = {H5}['train']\nself.parts = [group[k] for k in group]", "self.parts[0][i]"),
        ("self.f = h5py.File('data.h5', 'r', driver='core')", "self.f['x'][i]"),
        (
            f"f = {H5}\nself.parts = {{k: f[k] for k in ('x', 'train/y')}}",
            "[(part[i], len(part), part.shape) for part in self.parts.values()]",
        ),
        (f"self.x = {H5}['x']\nif len('x') > 1:\n    self.x = [1, 2]", "self.x[i]"),
        (f"self.f = {H5}\nself.names = self.f.keys()", "sorted(self.names), self.f['x'][i]"),
    ],
)
def test_h5py(init, item):
    assert "_LazyH5(" in repaired(dataset("h5py", init, f"return {item}"))


def test_an_array_read_from_h5py_is_not_a_handle():
    init = f"with {H5} as f:\n    self.x = f['x'][:]\n    self.y = f['train']['y'][[0, 1]]"
    assert_untouched(dataset("h5py", init, "return self.x[i], self.y[i]"), RULE)


@pytest.mark.parametrize(
    ("key", "item", "is_member"),
    [
        ("options.split", "self.x[i]", True),
        ("options.split", "self.x.tolist()", False),
        ("options.indices", "self.x[i]", False),
    ],
)
def test_tells_a_member_from_a_selection(key, item, is_member):
    init = f"options = argparse.ArgumentParser().parse_args()\nself.x = {H5}['all'][{key}]"
    assert len(findings(dataset("argparse, h5py", init, f"return {item}"), RULE)) == is_member


@pytest.mark.parametrize("handle", [f"{H5}['x']", "numpy.load(sys.argv[1])"])
def test_the_data_of_a_tensor_is_not_this_attribute(handle):
    files = dataset("h5py, numpy, sys", f"self.data = {handle}", "return self.data['x'][i]")
    files["model.py"] = "def reset(weight):\n    weight.data[0] = weight.data.shape[0] * 2\n"
    assert "self._data = " in rewrite(files, RULE)["train.py"]


def test_npz():
    files = dataset("numpy", "self.data = numpy.load('data.npz')", "return self.data['x'][i]")
    assert "_LazyFile(numpy.load, 'data.npz')" in repaired(files)


@pytest.mark.parametrize(
    ("path", "item", "is_archive"),
    [
        ("sys.argv[1]", "self.data['x'][i]", True),
        ("sys.argv[1] + '.npz'", "self.data[sys.argv[2]]", True),
        ("sys.argv[1]", "self.data[i]", False),
        ("sys.argv[1]", "self.data['x'][i], self.data.shape", False),
        ("'%s.npy' % sys.argv[1]", "self.data['x'][i]", False),
    ],
)
def test_tells_an_archive_from_an_array(path, item, is_archive):
    files = dataset("numpy, sys", f"self.data = numpy.load({path})", f"return {item}")
    assert len(findings(files, RULE)) == is_archive


@pytest.mark.parametrize(
    ("imports", "init", "item"),
    [
        ("zipfile", "self.zip = zipfile.ZipFile(file='data.zip')", "return self.zip.read(str(i))"),
        (
            "zipfile",
            "self.zips = [zipfile.ZipFile(\n    'data.zip',\n    'r',\n)]",
            "with self.zips[0].open(str(i)) as f:\n    return f.read()",
        ),
        (
            "sqlite3",
            f"{CONNECT}\nself.cursor = self.db.cursor()",
            f"self.cursor.execute({SELECT})\nreturn self.cursor.fetchone()",
        ),
        (
            "sqlite3",
            f"{CONNECT}\nself.db.text_factory = bytes\n"
            "self.db.execute('PRAGMA case_sensitive_like = 1')",
            f"return [*self.db.execute({SELECT}), *self.db.execute(\"select 'a' like 'A'\")]",
        ),
        ("os", f"{LINES}\nself.header = self.f.readline()", SEEK_AND_READ),
        ("os", f"{LINES}\nos.chdir('db')", SEEK_AND_READ),
        ("os", "self.fs = [open('lines.txt')]", "f = self.fs[0]\nf.seek(4 * i)\nreturn next(f)"),
        ("pathlib", "self.f = (pathlib.Path('.') / 'lines.txt').open('rb')", SEEK_AND_READ),
        ("threading", "self.lock = threading.RLock()", "with self.lock, self.lock:\n    return i"),
        ("threading", "self.locks = [threading.Lock()]", "with self.locks[0]:\n    return i"),
    ],
)
def test_reopens(imports, init, item):
    assert "_Lazy" in repaired(dataset(imports, init, item))


def test_a_seek_in_a_helper_method_counts():
    more = """
        def go_to(self, i):
            self.f.seek(4 * i, os.SEEK_SET)

        def record(self):
            return self.f.readline()
    """
    repaired(dataset("os", LINES, "self.go_to(i)\nreturn self.record()", more))


@pytest.mark.parametrize(
    ("init", "test"), [("self.f = None", "self.f is None"), ("pass", "not hasattr(self, 'f')")]
)
def test_a_class_that_opens_on_demand_only_needs_getstate(init, test):
    more = f"""
        def connect(self):
            if {test}:
                self.f = zipfile.ZipFile("data.zip")

        def __len__(self):
            self.connect()
            return len(self.f.namelist())
    """
    files = dataset("zipfile", init, "self.connect()\nreturn self.f.read(str(i))", more)
    files["train.py"] = files["train.py"].replace("ds = build()", "ds = build(); len(ds)")
    after = repaired(files)
    assert "__getstate__" in after
    assert "_Lazy" not in after


def test_a_read_that_skips_the_opening_gets_the_property():
    more = """
        def __len__(self):
            if self.f is None:
                self.f = zipfile.ZipFile("data.zip")
            return 2
    """
    files = dataset("zipfile", "self.f = None", "return self.f.read(str(i))", more)
    assert "_LazyFile(" in rewrite(files, RULE)["train.py"]


def test_what_only_the_constructor_reads_is_left_out():
    init = "self.tar = gzip.open('out.gz', 'w')\nself.f = open('lines.txt')\nself.x = list(self.f)"
    after = repaired(dataset("gzip", init, "return self.x[i], hasattr(self, 'f')"))
    assert "_Lazy" not in after


def test_a_read_by_another_constructor_may_be_in_the_worker():
    code = """
        import zipfile


        class Data:
            def __init__(self):
                self.zip = zipfile.ZipFile("data.zip")

            def __getitem__(self, i):
                return Sample(self, i).text


        class Sample:
            def __init__(self, data, i):
                self.text = data.zip.read(str(i))
    """
    assert "_LazyFile(" in repaired(program(code))


@pytest.mark.parametrize(
    ("imports", "init", "item", "because"),
    [
        ("h5py", "self.f = h5py.File('a', 'r+')", "return self.f['x'][i]", "for writing"),
        ("h5py", "self.f = h5py.File('a')", "self.f['x'][i] = 0", "written to"),
        ("h5py", f"self.meta = {H5}.attrs", "return self.meta['n']", "look up `.attrs`"),
        ("h5py", f"self.ids = {H5}['rows']['id']", "self.ids[i] = 0", "would not see"),
        ("h5py, io", "self.f = h5py.File(io.BytesIO(), 'r')", "return self.f", "not from a path"),
        ("sys", "self.f = open('a', sys.argv[1])", SEEK_AND_READ, "chosen at run time"),
        ("os", "self.f = open('a', mode='r+')", "self.f.write('x')", "for writing"),
        ("os", LINES, "return self.f.readline()", "position"),
        ("os", LINES, "return self.f.__next__()", "position"),
        ("os", LINES, "return self.f.buffer.read(4)", "position"),
        ("os", LINES, "if i:\n    self.f.seek(i)\nreturn self.f.read(1)", "position"),
        ("os", LINES, "self.f.seek(i, 1)\nreturn self.f.read(1)", "position"),
        ("os", LINES, "self.f.seek(self.f.tell() + i)\nreturn self.f.read(1)", "position"),
        ("os", LINES, "return getattr(self, 'f').read(1)", "position"),
        ("pickle", f"{LINES}\nself.u = pickle.Unpickler(self.f)", REWOUND, "the old handle"),
        ("os", f"{LINES}\nself.u = (line for line in self.f)", REWOUND, "the old handle"),
        ("os", f"{LINES}\nself.u = self.f.read", REWOUND, "the old handle"),
        ("os", f"{LINES}\nself.u = self.f.fileno()", "os.pread(self.u, 1, i)", "on each use"),
        (
            "zipfile",
            "self.z = zipfile.ZipFile('a')\nself.z.infolist().reverse()",
            "return self.z.namelist()[i]",
            "in this handle only",
        ),
        ("pickle", LINES, "return pickle.load(self.f)", "position"),
        ("sqlite3", CONNECT, "self.db.execute('insert into t values (1, 2)')", "may change"),
        ("sqlite3", CONNECT, "self.db.cursor().execute('delete from t')", "may change"),
        ("sqlite3", CONNECT, "self.db.execute(i)", "may change"),
        ("sqlite3", CONNECT, "self.db.row_factory = sqlite3.Row", "right after opening"),
        (
            "sqlite3",
            f"{CONNECT}\nself.c = self.db.cursor()\nself.db.row_factory = sqlite3.Row",
            "return self.c.execute('select 1').fetchone()",
            "Swap the two",
        ),
        ("sqlite3", "self.db = sqlite3.connect(':memory:')", "self.db.commit()", "only in this"),
        ("zipfile", "self.z = zipfile.ZipFile('a', 'w')", "self.z.writestr('a', '')", "writing"),
        ("tarfile", "self.tar = tarfile.open('a')", "return self.tar.next()", "first use"),
        ("gzip", "self.f = gzip.open('a')", "return self.f.read()", "position"),
        ("threading", "self.done = threading.Event()", "return self.done.wait()", "would lack"),
    ],
)
def test_declines(imports, init, item, because):
    assert_declined(dataset(imports, init, item), RULE, because)


def test_a_cache_that_only_workers_fill_is_left_alone():
    code = """
        import h5py
        from torch.utils.data import DataLoader, Dataset


        class Data(Dataset):
            def __init__(self):
                self.files = {}

            def file(self, name):
                if name not in self.files:
                    self.files[name] = h5py.File(name, "r")
                return self.files[name]

            def __getitem__(self, i):
                return self.file(str(i))["x"][0]


        DataLoader(Data(), num_workers=2)
    """
    assert_untouched(code, RULE)


def test_a_multiprocessing_lock_may_go_to_a_process_but_not_into_a_task():
    files = dataset("multiprocessing", "self.lock = multiprocessing.Lock()", "self.lock.acquire()")
    assert_untouched(files, RULE)
    files["train.py"] += "    multiprocessing.Pool().map(show, [ds])\n"
    assert_declined(files, RULE, "`initializer`")


def test_a_threading_lock_given_to_a_process_is_not_replaced():
    code = """
        import multiprocessing, threading

        def work(lock):
            lock.acquire()

        multiprocessing.Process(target=work, args=(threading.Lock(),))
    """
    assert_declined(code, RULE, "multiprocessing.Lock()")


def test_the_file_that_is_pickled_into_is_not_pickled():
    code = "import pickle\n\ndef save(*what):\n    pickle.dump(*what, open('a', 'wb'))\n"
    assert_untouched(code, RULE)


def test_a_teams_own_handle_is_reported():
    files = dataset("blobs", "self.store = blobs.connect()", "return self.store.get(i)")
    assert_untouched(files, RULE)
    [found] = findings(files, RULE, handles=("blobs.connect",))
    assert not found.fixable
    assert "`__getstate__`" in found.advice


def test_a_text_file_keeps_the_encoding_that_it_is_given_later():
    init = 'self.f = open("lines.txt")\nself.f.reconfigure(encoding="cp037")'
    repaired(dataset("os", init, "self.f.seek(i)\nreturn ascii(self.f.read(2))"))


def test_a_wrapper_that_copies_the_dict_gets_the_handle_too():
    code = f"""
        import h5py
        class Data:
            def __init__(self):
                self.f = {H5}
        class Shifted:
            def __init__(self, data):
                self.__dict__.update(data.__dict__)
            def __getitem__(self, i):
                return self.f["x"][i]
        def build():
            global data
            data = Data()
            multiprocessing.Process(target=show_first, args=(data,))
            return Shifted(data)
        def show_first(data):
            print(data.f["x"][0])
    """
    repaired(program(code))


@pytest.mark.parametrize(
    ("imports", "init", "item"),
    [
        (
            "numpy, os, pickle",
            """
            with open("rows", "wb") as file:
                pickle.dump({"x": [1]}, file)
            self.rows = numpy.load(os.environ.get("ROWS", "rows"), allow_pickle=True)
            self.rows["x"].append(2)
            """,
            "return self.rows['x'][i]",
        ),
        (
            "h5py, numpy",
            """
            with h5py.File("table.h5", "w") as file:
                file["table"] = numpy.array([(2,), (1,)], dtype=[("label", "i4")])
            self.labels = h5py.File("table.h5", "r")["table"]["label"]
            self.labels.sort()
            """,
            "return self.labels[i]",
        ),
        (
            "h5py",
            f"self.f = {H5}\nself.f.close()",
            f"if not self.f:\n    self.f = {H5}\n    self.x = self.f['x']\nreturn self.x[i]",
        ),
        (
            "h5py",
            """
            with h5py.File("names.h5", "w") as file:
                file["names"] = ["a", "b"]
            self.names = h5py.File("names.h5", "r")["names"].asstr()
            """,
            "return self.names[i]",
        ),
        (
            "h5py",
            "self.f, self.opens = None, []\nself[0]",
            f"if self.f is None:\n    self.f = {H5}\n    self.opens.append(1)\n"
            "return self.f['x'][i], self.opens",
        ),
        (
            "h5py",
            "self.f, self.io = None, {'name': 'train/y'}\nself[0]",
            f"if self.f is None:\n    self.f = {H5}[self.io.pop('name', 'x')]\nreturn self.f[i]",
        ),
    ],
    ids=["pickled dict", "field", "closed", "text", "opened with more", "opener uses up options"],
)
def test_a_worker_sees_what_the_parent_has_done(imports, init, item):
    repaired(dataset(imports, init, item))


def test_each_class_keeps_its_own_private_lock():
    code = """
    import threading
    class Base:
        def __init__(self):
            self.__lock = threading.Lock()
        def get(self, i):
            with self.__lock:
                return i
    class Data(Base):
        def __init__(self):
            super().__init__()
            self.__lock = threading.Lock()
        def __getitem__(self, i):
            with self.__lock:
                return self.get(i)
    """
    repaired(program(code))


READ_ONLY = 'self.db = sqlite3.connect("file:data.db?mode=ro", uri=True)'
QUERY = f"self.db.execute({SELECT}).fetchone()"


@pytest.mark.parametrize(
    ("init", "item", "advice"),
    [
        ("self.z = numpy.load('data.npz')\nself.z.files.reverse()", "self.z.files[i]", "Copy it"),
        ("self.t = tarfile.open('t.tar')\nself.t.getnames()", "self.t.members[i]", "members"),
        (
            "self.t = tarfile.open('t.tar')\nfor each in self.t.getmembers():\n    each.name = 'a'",
            "self.t.extractfile('a').read()",
            "Copy it",
        ),
        (f"{READ_ONLY}\nself.db.execute(input())", QUERY, "may change"),
        (f"{CONNECT}\nsqlite3.register_converter('n', int)", QUERY, "converter"),
        ("self.db = sqlite3.connect('file:a?mode=memory', uri=True)", QUERY, "this process"),
        (f"{LINES}\nself.f.close()", "self.f.closed", "closed"),
        (
            "self.load = functools.lru_cache(9)(numpy.ones)\nx = self.load(1)\nx -= 1",
            "self.load(i)",
            "cached",
        ),
    ],
)
def test_reports_state_that_a_new_handle_would_lack(init, item, advice):
    files = dataset("functools, numpy, sqlite3, tarfile", init, f"return {item}")
    assert_declined(files, RULE, advice)


def test_what_only_a_destructor_uses_is_left_behind():
    init = "self.jobs = queue.Queue()\nself.jobs.put(1)"
    more = "def __del__(self):\n    self.jobs.put(None)"
    assert "left_behind(" in repaired(dataset("queue", init, "return i", more))


def test_a_map_of_a_file_that_starts_as_none():
    init = "self.f = None\nself.f = open('lines.txt', 'rb')\nself.map_it()"
    more = "def map_it(self):\n    self.m = mmap.mmap(self.f.fileno(), 0, access=mmap.ACCESS_READ)"
    more += "\ndef close(self):\n    self.f = None"
    repaired(dataset("mmap", init, "return self.m[i]", more))
