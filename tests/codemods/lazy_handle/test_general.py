"""The general treatment: a worker does without the object, makes it again, or gets a copy."""

import _struct
import gc
import pickle
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.reduction import ForkingPickler

import pytest

from fixit_pickle_codemods.carrying.snippets import worker_objects
from support import real_handles
from support.libraries import load
from support.programs import assert_repaired
from support.trees import assert_declined, assert_untouched
from support.workers import with_worker

RULE = "lazy-handle"
PROGRAM = """
import {imports}
from worker import in_worker
{top}

class Rows:
    def __init__(self):
{init}

    def __getitem__(self, i):
{item}

    def square(self, i):
        return i * i

def read(rows):
    return [rows[i] for i in range(2)]

def main():
    rows = Rows()
{before}
    in_worker(read, rows)
{after}

if __name__ == "__main__":
    main()
"""


def program(imports, init, item, before="", after="", top=""):
    """A holder that is sent to a worker. `item` may be an expression, which is returned."""
    item = item if "return " in item else f"return {item}"
    parts = {"init": (init, 8), "item": (item, 8), "before": (before, 4), "after": (after, 4)}
    indented = {key: textwrap.indent(text, " " * width) for key, (text, width) in parts.items()}
    return with_worker(PROGRAM.format(imports=imports, top=top, **indented))


def repaired(files, *rules):
    return assert_repaired(files, *rules or [RULE])["train.py"]


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Calls what writes a sample file, and gives the files that it wrote."""
    monkeypatch.chdir(tmp_path)
    return lambda write: write() and {path.name: path.read_bytes() for path in tmp_path.iterdir()}


IMAGE = """
def image(i):
    return numpy.random.RandomState(i).randint(0, 255, (96, 96), "uint8")
"""
LAYER = "def layer():\n    torch.manual_seed(0)\n    return torch.nn.Linear(2, 1)"
SCRIPTED = "self.net = torch.jit.script(layer())"
CLAHE = "self.tool = cv2.createCLAHE(clipLimit=2.0, tileGridSize=(2, 2))"
EQUALISED = "int(self.tool.apply(image(i)).sum())"


@pytest.mark.parametrize(
    ("init", "item"),
    [
        (CLAHE, EQUALISED),
        ("self.tool = cv2.ORB_create(7)", "len(self.tool.detect(image(i), None))"),
        ("self.tool = cv2.SIFT.create(nfeatures=5)", "len(self.tool.detect(image(i), None))"),
        ("self.tool = [cv2.createCLAHE(n) for n in (1, 9)]", "self.tool[i].getClipLimit()"),
    ],
)
def test_opencv(init, item):
    load("cv2")
    assert "made_again(cv2." in repaired(program("cv2, numpy", init, item, top=IMAGE))


def test_a_cascade():
    load("cv2.CascadeClassifier")
    init = "self.tool = cv2.CascadeClassifier(cv2.data.haarcascades + 'haarcascade_eye.xml')"
    item = "self.tool.empty(), len(self.tool.detectMultiScale(image(i)))"
    assert "made_again(cv2." in repaired(program("cv2, numpy", init, item, top=IMAGE))


@pytest.mark.parametrize(
    ("init", "item"),
    [
        (
            "self.parser = lxml.etree.XMLParser(remove_comments=True)",
            "len(lxml.etree.fromstring('<a><!--x--><b/></a>', self.parser))",
        ),
        ("self.find = lxml.etree.XPath('count(//b)')", "self.find(lxml.etree.XML('<a><b/></a>'))"),
    ],
)
def test_xml(init, item):
    load("lxml")
    assert "made_again(lxml." in repaired(program("lxml.etree", init, item))


LIBM = "self.libm = ctypes.CDLL(ctypes.util.find_library('m') or 'ucrtbase')"
RECORD = "self.record = struct.Struct('<hh')"
PACKED = "self.record.pack(i, 7)"
CACHED = "self.get = functools.lru_cache(maxsize=4)(self.square)"


@pytest.mark.parametrize(
    ("imports", "init", "item"),
    [
        ("struct", RECORD, PACKED),
        ("ctypes, ctypes.util", LIBM, "self.libm.ilogb(ctypes.c_double(8 + 8 * i))"),
        (
            "ctypes, ctypes.util",
            LIBM.replace("CDLL", "cdll.LoadLibrary"),
            "self.libm.ilogb(ctypes.c_double(8))",
        ),
        ("functools", CACHED, "self.get(i + 2), self.get.cache_info().maxsize"),
        ("functools", "self.get = functools.cache(self.square)", "self.get(i + 2)"),
        ("functools", "self.square = functools.lru_cache(4)(self.square)", "self.square(i + 2)"),
        ("weakref", "self.seen = weakref.WeakValueDictionary()", "self.seen.get(i)"),
        ("threading", "self.local = threading.local()", "self.local.i = i\nreturn self.local.i"),
        (
            "concurrent.futures",
            "self.pool = concurrent.futures.ThreadPoolExecutor(1)",
            "self.pool.submit(abs, -i).result()",
        ),
    ],
)
def test_made_again(imports, init, item):
    assert "worker_objects" in repaired(program(imports, init, item))


def test_a_cache_of_a_method_that_reads_its_object():
    init = f"self.base = 5\n{CACHED.replace('square', 'plus')}"
    item = "return self.get(i)\n\ndef plus(self, i):\n    return self.base + i"
    files = program("functools", init, item, before="rows.base = 9")
    files["train.py"] = files["train.py"].replace("        def plus", "    def plus")
    assert "worker_cache" in repaired(files)


@pytest.mark.parametrize(
    ("init", "item", "before"),
    [
        (SCRIPTED, "self.net(torch.ones(2)).tolist()", ""),
        (
            "self.net = torch.jit.trace(layer(), torch.ones(2))",
            "self.net(torch.ones(2)).tolist(), self.net.training",
            "rows.net.weight.data.mul_(3)\nrows.net.eval()",
        ),
        ("self.net = torch.jit.script(double)", "self.net(torch.ones(2)).tolist()", ""),
        (
            "self.random = torch.Generator().manual_seed(3)",
            "torch.rand(1, generator=self.random).item()",
            "torch.rand(5, generator=rows.random)",
        ),
    ],
)
def test_torch_objects_arrive_as_they_are_by_then(init, item, before):
    top = f"{LAYER}\ndef double(x):\n    return x * 2"
    assert "sent_as_copy(" in repaired(program("torch", init, item, before, top=top))


def test_a_scripted_module_in_shared_memory_stays_shared():
    init, item = f"{SCRIPTED}\nself.net.share_memory()", "self.net.bias.data.add_(1).item()"
    files = program("torch", init, item, after="print(rows.net.bias.item())", top=LAYER)
    assert "sent_as_copy(" in repaired(files)


@pytest.mark.parametrize(
    ("step", "item", "because"),
    [
        ("self.net.tag = 'a'", "self.net.tag", "may lack what is set"),
        (
            "self.optimizer = torch.optim.SGD(self.net.parameters(), 0.1)",
            "self.net(i).backward(), self.optimizer.step()",
            "Make the optimizer in the worker",
        ),
    ],
)
def test_a_scripted_module_whose_copy_would_not_do(step, item, because):
    assert_declined(program("torch", f"{SCRIPTED}\n{step}", item, top=LAYER), RULE, because)


def test_a_split_does_not_keep_its_generator():
    script = """
    import torch
    from torch.utils.data import DataLoader, random_split

    def loader(rows):
        train, _ = random_split(rows, [8, 2], generator=torch.Generator().manual_seed(0))
        return DataLoader(train, num_workers=2, generator=torch.Generator())
    """
    assert_untouched(script, RULE)


@pytest.mark.parametrize(
    "bound",
    ["types.MethodType(scaled, self)", "scaled.__get__(self)", "scaled.__get__(self, Rows)"],
)
def test_a_method_bound_by_hand(bound):
    top = "def scaled(self, i):\n    return self.scale * i"
    init = f"self.scale = 3\nself.load = {bound}"
    files = program("types", init, "self.load(i)", "rows.scale = 4", top=top)
    assert "partial(scaled, self)" in repaired(files, "stored-value")


def test_a_function_that_is_bound_to_nothing():
    top = "def second(_, i):\n    return i"
    files = program("os", "self.load = second.__get__(None, Rows)", "self.load(0, i)", top=top)
    assert_untouched(files, "stored-value")


def test_a_method_bound_by_hand_whose_object_is_asked_for():
    init, top = "self.load = types.MethodType(same, self)", "def same(self, i):\n    return i"
    files = program("types", init, "self.load.__self__ is self", top=top)
    assert_declined(files, "stored-value", "needs a real method")


MAPPED = """with open('lines.txt', 'rb') as file:
    self.f = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)"""
READERS = {
    "openslide": (
        real_handles.tiff,
        "self.f = openslide.OpenSlide('slide.tiff')",
        "self.f.read_region((i, 0), 0, (2, 2)).tobytes(), self.f.dimensions",
    ),
    "pysam": (
        real_handles.fasta,
        "self.f = pysam.FastaFile('genome.fa')",
        "self.f.fetch('one', i, 4)",
    ),
    "pyfaidx": (
        real_handles.fasta,
        "self.f = pyfaidx.Fasta('genome.fa')",
        "str(self.f['two'][i:4])",
    ),
    "pyBigWig": (
        real_handles.bigwig,
        "self.f = pyBigWig.open('signal.bw')",
        "self.f.values('one', i, 3)",
    ),
    "anndata": (
        real_handles.h5ad,
        "self.f = anndata.read_h5ad('cells.h5ad', backed='r')",
        "self.f.X[i].tolist()",
    ),
    "safetensors": (
        real_handles.safetensors,
        "self.f = safetensors.safe_open('data.safetensors', framework='np')",
        "self.f.get_tensor('x')[i].tolist()",
    ),
    "pyarrow.parquet": (
        real_handles.parquet,
        "self.f = pyarrow.parquet.ParquetFile('data.parquet')",
        "self.f.read_row_group(i, use_threads=False).to_pydict()",
    ),
    "tarfile": (
        real_handles.tar,
        "self.f = tarfile.open('data.tar')\nself.members = self.f.getmembers()",
        "self.f.extractfile(self.members[0]).read()[i:]",
    ),
    "gzip": (
        real_handles.FILES["gzip"],
        "self.f = gzip.open('lines.gz', 'rb')",
        "self.f.seek(6 * i)\nreturn self.f.readline()",
    ),
    "mmap": (real_handles.text, MAPPED, "self.f[i : i + 4]"),
}


@pytest.mark.parametrize("module", READERS)
def test_readers(module, data):
    load(module)
    write, init, item = READERS[module]
    assert init not in repaired(program(module, init, item) | data(write))


def test_a_memory_map_keeps_its_position(data):
    files = program("mmap", MAPPED, "self.f.find(b'a')", "rows.f.seek(3)")
    assert "map_file(" in repaired(files | data(real_handles.text))


def test_a_standard_stream():
    item = "print('read', i, file=self.out)\nreturn self.out is sys.stdout"
    assert "standard_stream(" in repaired(program("sys", "self.out = sys.stdout", item))


LOG = "self.log = open('train.log', 'w')"
PARENTS = {
    "a log file": (
        "os",
        LOG,
        "rows.log.write('a')\nrows.log.close()\nprint(open('train.log').read())",
    ),
    "a log handler": (
        "logging",
        "self.handler = logging.FileHandler('x.log')",
        "rows.handler.close()",
    ),
    "a pool": (
        "multiprocessing",
        "self.pool = multiprocessing.Pool(1)",
        "print(rows.pool.map(abs, [-1]))\nrows.pool.terminate()",
    ),
    "an executor": (
        "concurrent.futures",
        "self.pool = concurrent.futures.ProcessPoolExecutor(1)",
        "print(rows.pool.submit(abs, -1).result())",
    ),
}


@pytest.mark.parametrize("kind", PARENTS)
@pytest.mark.parametrize("is_copied", [False, True])
def test_what_only_the_parent_uses(kind, is_copied):
    imports, init, after = PARENTS[kind]
    before = "rows = copy.copy(rows)" if is_copied else ""
    text = repaired(program(f"copy, {imports}", init, "i", before, after))
    assert ("left_behind(" if is_copied else "def __getstate__") in text


@pytest.mark.parametrize("keep", ["process.start()\n{0}", "{0}\nprocess.start()"])
def test_a_list_of_started_processes(keep):
    steps = textwrap.indent(keep.format("self.workers.append(process)"), " " * 16).lstrip()
    script = f"""
    import multiprocessing

    class Team:
        def __init__(self):
            self.workers = []
            self.results = multiprocessing.Queue()

        def work(self, i):
            self.results.put(i * i)

        def start_all(self):
            for i in range(3):
                process = multiprocessing.Process(target=self.work, args=(i,))
                {steps}
            print(sorted(self.results.get(timeout=20) for _ in range(3)))
            for process in self.workers:
                process.join()

    if __name__ == "__main__":
        Team().start_all()
    """
    assert "left_behind(" in repaired(script)


@pytest.mark.parametrize(
    ("imports", "init", "item", "before", "because"),
    [
        ("cv2", CLAHE, "self.tool.apply(i)", "rows.tool.setClipLimit(9)", "would lack"),
        (
            "cv2",
            "self.tool = cv2.createBackgroundSubtractorMOG2()",
            "self.tool.apply(i)",
            "rows.tool.apply(0)",
            "would lack",
        ),
        (
            "ctypes, ctypes.util",
            f"{LIBM}\nself.libm.cos.restype = ctypes.c_double",
            "self.libm.cos(i)",
            "",
            "would lack",
        ),
        (
            "weakref",
            "self.seen = weakref.WeakValueDictionary()",
            "self.seen[i]",
            "rows.seen[0] = read",
            "would lack",
        ),
        (
            "threading",
            "self.local = threading.local()",
            "self.local.x",
            "rows.local.x = 1",
            "would lack",
        ),
        (
            "anndata",
            "self.f = anndata.read_h5ad('a.h5ad', backed='r')",
            "self.f.obs",
            "rows.f.obs['x'] = 1",
            "would lack",
        ),
        (
            "gzip",
            "self.f = gzip.open('a.gz')\nself.f.readline()",
            "self.f.readline()",
            "",
            "current position",
        ),
        ("mmap", MAPPED, "self.f.read_byte()", "rows.f.seek(3)", "current position"),
        (
            "soundfile",
            "self.f = soundfile.SoundFile('a.wav')",
            "next(self.f.blocks(4))",
            "rows.f.seek(3)",
            "current position",
        ),
        (
            "lxml.etree",
            "self.spaces = {}\nself.find = lxml.etree.XPath('//b', namespaces=self.spaces)",
            "self.find(i)",
            "rows.spaces['a'] = 'b'",
            "changes what it was made from",
        ),
        ("os", LOG.replace("'w'", "'r+'"), "self.log.write('read')", "", "open for writing"),
        (
            "tarfile",
            "self.f = tarfile.open('a.tar', 'w:gz')",
            "self.f.add('x')",
            "",
            "open for writing",
        ),
        (
            "pickle, struct",
            RECORD,
            PACKED,
            "pickle.dump(rows, open('rows.pkl', 'wb'))",
            "pickles it",
        ),
    ],
)
def test_declined(imports, init, item, before, because):
    assert_declined(program(imports, init, item, before), RULE, because)


def test_a_cache_that_the_parent_fills_before_its_input_changes():
    init = "self.k = 1\nself.get = functools.lru_cache(4)(self.scaled)"
    item = "return self.get(i)\n\ndef scaled(self, i):\n    return self.k * i"
    files = program("functools", init, item, before="rows[1]\nrows.k = 5")
    files["train.py"] = files["train.py"].replace("        def scaled", "    def scaled")
    assert_declined(files, RULE, "has cached")


def test_a_cache_without_parentheses():
    repaired(program("functools", "self.get = functools.lru_cache(self.square)", "self.get(i)"))


def test_a_member_that_is_named_like_a_getter_may_be_changed():
    init = "self.c = ctypes.CDLL(None)\nself.c.getenv.restype = ctypes.c_char_p"
    assert_declined(program("ctypes", init, "self.c.getenv(b'HOME')"), RULE, "would lack")


def test_an_argument_that_is_bound_again_later():
    init = "layout = '<hh'\nself.record = struct.Struct(layout)\nlayout = '>ii'"
    assert "made_again(" in repaired(program("struct", init, PACKED))


def test_an_object_that_the_parent_replaces():
    files = program("struct", RECORD, PACKED, "rows.record = struct.Struct('>ii')")
    assert repaired(files).count("made_again(struct") == 2


def test_a_copy_of_the_holder_still_has_the_object():
    before = "first, rows = rows, copy.copy(rows)\nprint(first[1], rows[1], flush=True)"
    assert "made_again(" in repaired(program("copy, struct", RECORD, PACKED, before))


def test_a_worker_hands_it_on_to_another():
    before = "in_worker(relay, rows)"
    top = "def relay(rows):\n    in_worker(read, rows)"
    assert "made_again(" in repaired(program("struct", RECORD, PACKED, before, top=top))


def test_a_worker_that_is_given_only_the_cache():
    files = program("functools", CACHED, "self.get(i)", "in_worker(rows.get, 3)")
    assert "worker_cache" in repaired(files)


def test_a_relative_path_after_the_folder_has_changed(data):
    before = "os.mkdir('out')\nos.chdir('out')"
    files = program("mmap, os", MAPPED, "self.f[i : i + 4]", before)
    assert "map_file(" in repaired(files | data(real_handles.text))


@pytest.mark.skipif(not hasattr(_struct, "__file__"), reason="needs a shared library to copy")
def test_a_library_file_after_the_folder_has_changed():
    init = "shutil.copy(_struct.__file__, 'own.so')\nself.lib = ctypes.CDLL('./own.so')"
    files = program(
        "_struct, ctypes, os, shutil",
        init,
        "hasattr(self.lib, 'PyInit__struct')",
        "os.mkdir('out')\nos.chdir('out')",
    )
    assert "made_again(" in repaired(files)


def test_thread_local_storage_that_another_thread_sends():
    """A pool's tasks are pickled by a thread of its own."""
    local = worker_objects.made_again(threading.local)
    with ThreadPoolExecutor(1) as sender:
        sent = sender.submit(ForkingPickler.dumps, local).result()
    assert isinstance(pickle.loads(sent), threading.local)


class Sealed:
    """Like an OpenCV algorithm, it takes neither an attribute nor a weak reference."""

    __slots__ = ()

    def __reduce__(self):
        raise TypeError("cannot pickle")


def test_objects_that_each_task_makes_again_do_not_pile_up():
    live = worker_objects.made_again(Sealed)
    task = ForkingPickler.dumps(live)
    for _ in range(1000):
        pickle.loads(task)
    assert sum(type(each) is Sealed for each in gc.get_objects()) < 100
    assert ForkingPickler.dumps(live) == task
    with pytest.raises(TypeError, match="cannot pickle"):
        ForkingPickler.dumps(Sealed())


def test_processes_are_left_behind_although_a_namesake_in_the_worker_could_use_them():
    script = """
    import multiprocessing as mp

    class Runner:
        def work(self, number, log):
            log.stop()
            print(number, flush=True)

        def start(self):
            self.started = []
            for number in range(2):
                process = mp.Process(target=self.work, args=(number, make_log()))
                process.start()
                process.join()
                self.started.append(process)

        def stop(self):
            print([each.exitcode for each in self.started])

    class Log:
        def stop(self):
            pass

    def make_log():
        return globals()["gol"[::-1].title()]()

    if __name__ == "__main__":
        runner = Runner()
        runner.start()
        runner.stop()
    """
    assert_repaired({"train.py": script})


OWN_WORKERS = """
import multiprocessing, queue, threading
class Squares:
    def __init__(self, threads):
        self.__out = queue.Queue() if threads else multiprocessing.Queue()
        self.__log = {log}
        self.__workers = [
            threading.Thread(target=lambda: self.__work()) if threads
            else multiprocessing.Process(target=lambda: self.__work()) for _ in range(2)
        ]
        for worker in self.__workers:
            worker.start()
    def __work(self):
        self.__out.put({put})
    def __iter__(self):
        yield from (self.__out.get(), self.__out.get())
        for worker in self.__workers:
            worker.join()
if __name__ == "__main__":
    for each in Squares(False):
        print(each)
"""


def test_an_object_that_joins_its_own_processes():
    assert_repaired(OWN_WORKERS.format(log="None", put="4"))


def test_a_private_method_that_hoisted_code_calls_is_worker_code():
    files = OWN_WORKERS.format(log="hashlib.md5(b'a')", put="self.__log.hexdigest()")
    assert_repaired("import hashlib" + files)


SHOW_LOG = "rows.log.close()\nprint(open('train.log', 'rb').read())"
WRITES = "self.log.write('read %d\\n' % i), self.log.flush(), self.log.name"


@pytest.mark.parametrize(
    ("init", "item"),
    [
        (LOG, WRITES),
        (LOG.replace("'w'", "'a+', encoding='utf-16'"), WRITES),
        (LOG.replace("'w'", "'x', 1, newline='\\r\\n'"), "print(i, file=self.log)"),
        ("self.log = pathlib.Path('train.log').open('w')", WRITES),
        (f"{LOG}\nself.table = csv.writer(self.log)", "self.table.writerow([i]), self.log.flush()"),
    ],
)
def test_workers_write_on_where_the_parent_is(init, item):
    before = "rows.log.write('first')\nrows.log.flush()\nin_worker(read, rows)"
    after = f"rows.log.write('last')\n{SHOW_LOG}"
    assert "shared_file(" in repaired(program("csv, pathlib", init, item, before, after))


def test_an_unbuffered_file_and_a_closed_one():
    init, item = "self.log = open('train.log', 'wb', 0)", "self.log.closed or self.log.write(b'a')"
    repaired(program("os", init, item, f"in_worker(read, rows)\n{SHOW_LOG}"))


def test_a_condition_keeps_its_lock():
    init = "self.lock = threading.Lock()\nself.ready = threading.Condition(self.lock)"
    repaired(program("threading", init, "with self.ready:\n    return self.lock.locked()"))


HDF5 = """
def write():
    with h5py.File('data.h5', 'w') as file:
        file['a/x'], file['a/y'] = [1, 2], [3, 4]
    return 'data.h5'
"""
IN_LOOP = "self.parts = []\nfor name, part in h5py.File(write(), 'r')['a'].items():\n    {}"


@pytest.mark.parametrize(
    ("init", "item"),
    [
        (IN_LOOP.format("self.parts.append(part)"), "int(self.parts[i][0])"),
        (IN_LOOP.format("setattr(self, name, part)"), "int(self.y[i])"),
        ("self.parts = dict(h5py.File(write()).items())", "int(self.parts['a']['x'][i])"),
        (
            "self.file = h5py.File(write(), 'r')\nself.parts = list(self.file['a'].values())",
            "int(self.parts[i][1]), len(self.file)",
        ),
    ],
)
def test_members_that_an_hdf5_group_lists(init, item):
    assert "hdf5_members(" in repaired(program("h5py", init, item, top=HDF5))


def test_listed_members_that_are_read_at_once_or_may_be_written():
    read = IN_LOOP.format("self.parts.append((name, part[:]))")
    assert_untouched(program("h5py", read, "self.parts[i]", top=HDF5), RULE)
    kept = IN_LOOP.format("self.parts.append(part)").replace("'r'", "'r+'")
    assert_declined(program("h5py", kept, "self.parts[i][0]", top=HDF5), RULE, "mode `r`")


def test_a_stand_in_is_found_by_its_class():
    after = "for each in vars(rows).values():\n    print(isinstance(each, h5py.File))"
    init = "self.file = h5py.File(write(), 'r')\nself.count = len(vars(self))"
    repaired(program("h5py", init, "int(self.file['a/x'][i])", after=after, top=HDF5))


def test_a_helper_module_that_lacks_the_function():
    files = program("os", LOG, WRITES)
    files["worker_objects.py"] = "def made_again(make): ...\ndef left_behind(obj): ...\n"
    assert_declined(files, RULE, "lacks `shared_file`")


def test_a_file_that_workers_reach_only_through_its_writer():
    init = "self.log = open('train.log', 'w', 1)\nself.table = csv.writer(self.log)"
    repaired(program("csv", init, "self.table.writerow([i])", after=SHOW_LOG))


def test_a_footer_that_each_worker_would_add():
    item = f"return {WRITES}\n\ndef __del__(self):\n    self.log.write('end')"
    files = program("os", LOG, item)
    files["train.py"] = files["train.py"].replace("        def __del__", "    def __del__")
    assert_declined(files, RULE, "open for writing")


def test_the_attributes_of_an_hdf5_file_are_no_members():
    init = "self.meta = list(h5py.File('data.h5', 'r').attrs.values())"
    assert_untouched(program("h5py", init, "self.meta"), RULE)


PACKER = ("struct", "self.packer = struct.Struct('<H')", "self.packer.pack(i)")


def test_the_parent_may_read_a_field_of_what_is_made_again():
    files = program(*PACKER, before="print(rows.packer.format)")
    assert "made_again(struct.Struct" in repaired(files)


def test_a_field_that_the_parent_changes_would_be_lost():
    init = "self.session = httpx.Client()"
    before = "rows.session.headers['token'] = 'a'"
    files = program("httpx", init, "self.session.headers", before=before)
    assert_declined(files, RULE, "headers")
