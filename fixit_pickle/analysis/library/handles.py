"""Library calls whose result cannot be pickled, and what can be done with each result."""

from collections.abc import Mapping
from enum import Enum
from types import MappingProxyType
from typing import NamedTuple

from .boundaries import Slot


class Family(Enum):
    """How another process gets a handle of its own."""

    LMDB = "one open for each process and database"
    HDF5 = "open the path again, away from inherited handles"
    FILE = "open the path again"
    LOCK = "make a new one"
    DERIVED = "repeat the call on the handle that it came from"


class Handle(NamedTuple):
    title: str
    # None if it is only ever reported, with the advice.
    family: Family | None = None
    advice: str = ""
    path: Slot | None = None
    mode: Slot | None = None
    # Members that neither change the handle nor depend on its earlier use.
    reads: frozenset[str] = frozenset()
    # Methods that set the position, and those whose result depends on it.
    seeks: frozenset[str] = frozenset()
    advances: frozenset[str] = frozenset()
    # Methods and attributes that set an option, which a new handle must be given too.
    options: frozenset[str] = frozenset()
    # Methods that return another handle.
    derives: Mapping[str, "Handle"] = MappingProxyType({})

    @property
    def members(self) -> frozenset[str]:
        return self.reads.union(self.seeks, self.advances, self.options, self.derives, ["close"])


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


LMDB_CURSOR = Handle(
    "an lmdb cursor",
    Family.DERIVED,
    reads=_names("getmulti"),
    seeks=_names("first last get set_key set_key_dup set_range set_range_dup"),
    advances=_names(
        "key value item count next next_dup next_nodup prev prev_dup prev_nodup first_dup last_dup "
        "iternext iternext_dup iternext_nodup iterprev iterprev_dup iterprev_nodup __iter__"
    ),
)
LMDB_TRANSACTION = Handle(
    "an lmdb transaction",
    Family.DERIVED,
    reads=_names("get stat id"),
    derives={"cursor": LMDB_CURSOR},
)
LMDB_DATABASE = Handle("a named lmdb database", Family.DERIVED, reads=_names("flags"))
LMDB = Handle(
    "an lmdb environment",
    Family.LMDB,
    path=Slot(0, "path"),
    reads=_names("stat info flags max_key_size max_readers readers reader_check copy copyfd path"),
    derives={"begin": LMDB_TRANSACTION, "open_db": LMDB_DATABASE},
)
LMDB_READONLY = Slot(3, "readonly")
LMDB_MAX_READERS = Slot(12, "max_readers")
LMDB_LOCK = Slot(15, "lock")
LMDB_BEGIN_WRITE = Slot(2, "write")
LMDB_OPEN_DB_TRANSACTION = Slot(1, "txn")

_VIEWS = dict.fromkeys(("keys", "values", "items"), Handle("a view of a file", Family.DERIVED))
_HDF5_CHILDREN = dict(_VIEWS)
_HDF5_READS = _names(
    "visit visititems attrs name file filename parent shape dtype size ndim "
    "len astype asstr fields read_direct chunks value"
)
HDF5_MEMBER = Handle(
    "an h5py group or dataset", Family.DERIVED, reads=_HDF5_READS, derives=_HDF5_CHILDREN
)
_HDF5_CHILDREN.update(__getitem__=HDF5_MEMBER, get=HDF5_MEMBER)
HDF5 = Handle(
    "an h5py file",
    Family.HDF5,
    path=Slot(0, "name"),
    mode=Slot(1, "mode"),
    reads=_HDF5_READS,
    derives=_HDF5_CHILDREN,
)
HDF5_WRITES = _names(
    "__setitem__ create_dataset create_dataset_like create_group create_virtual_dataset "
    "require_dataset require_group resize write_direct move flush"
)

SQL_STATEMENTS = _names("execute executemany executescript")
SQLITE_CURSOR = Handle(
    "a sqlite3 cursor",
    Family.DERIVED,
    seeks=_names("execute"),
    advances=_names("fetchone fetchmany fetchall description __iter__"),
)
SQLITE = Handle(
    "a sqlite3 connection",
    Family.FILE,
    path=Slot(0, "database"),
    reads=_names("commit rollback iterdump __enter__"),
    options=_names(
        "row_factory text_factory isolation_level create_function create_aggregate create_collation"
    ),
    derives={"cursor": SQLITE_CURSOR, "execute": SQLITE_CURSOR},
)
# Given a query and a connection, these only read.
SQL_READERS = _names("pandas.read_sql pandas.read_sql_query")

FILE = Handle(
    "an open file",
    Family.FILE,
    path=Slot(0, "file"),
    mode=Slot(1, "mode"),
    reads=_names("name mode closed encoding fileno readable seekable"),
    seeks=_names("seek"),
    advances=_names("read read1 readinto readline readlines peek tell __iter__"),
)
# `path.open(mode)`: the path is the receiver.
PATH_FILE = FILE._replace(path=None, mode=Slot(0, "mode"))
ZIP = Handle(
    "an open zip archive",
    Family.FILE,
    path=Slot(0, "file"),
    mode=Slot(1, "mode"),
    reads=_names("read namelist infolist getinfo extract extractall filelist filename NameToInfo"),
    options=_names("setpassword pwd"),
    derives={"open": Handle("an open member of a zip archive", advice="Keep its bytes instead.")},
)
NPZ = Handle(
    "an open npz archive",
    Family.FILE,
    path=Slot(0, "file"),
    reads=_names("files get f __getitem__ __contains__ __iter__ __len__"),
    derives=_VIEWS,
    options=_names("allow_pickle"),
)
LOCK = Handle("a threading lock", Family.LOCK)

# These can be pickled only for a process that is being started.
INHERITED_ONLY = Handle(
    "a multiprocessing primitive",
    advice="A pool's tasks cannot carry it: give it to the pool's `initializer`, "
    "or use the one that `multiprocessing.Manager()` makes.",
)

_OPEN_IN_WORKER = (
    "Keep what is needed to open it, open it on first use in each worker, "
    "and leave it out in `__getstate__`."
)
_KEEP_IN_PARENT = (
    "If only the main process uses it, leave it out in `__getstate__`; "
    "otherwise let each worker make its own."
)
_NOT_SHARED = (
    "It never worked across processes: use its `multiprocessing` counterpart if workers "
    "must share it, or make a new one in `__setstate__`."
)
_REPORTED = (
    ("an open tar archive", _OPEN_IN_WORKER, "tarfile.open tarfile.TarFile tarfile.TarFile.open"),
    (
        "an open compressed file",
        _OPEN_IN_WORKER,
        "gzip.open gzip.GzipFile bz2.open bz2.BZ2File lzma.open lzma.LZMAFile",
    ),
    ("an open file", _OPEN_IN_WORKER, "codecs.open os.fdopen io.FileIO soundfile.SoundFile"),
    ("a memory map", _OPEN_IN_WORKER, "mmap.mmap"),
    ("an open HDF5 file", _OPEN_IN_WORKER, "tables.open_file pandas.HDFStore netCDF4.Dataset"),
    ("an open video", _OPEN_IN_WORKER, "cv2.VideoCapture av.open decord.VideoReader"),
    ("an open image file", _OPEN_IN_WORKER, "rasterio.open openslide.OpenSlide"),
    (
        "a database connection",
        _OPEN_IN_WORKER,
        "shelve.open dbm.open plyvel.DB leveldb.LevelDB psycopg2.connect pymongo.MongoClient",
    ),
    ("a network connection", _OPEN_IN_WORKER, "socket.socket socket.create_connection"),
    ("a csv reader", _OPEN_IN_WORKER, "csv.reader csv.DictReader"),
    (
        "a temporary file",
        _KEEP_IN_PARENT,
        "tempfile.TemporaryFile tempfile.NamedTemporaryFile",
    ),
    (
        "a TensorBoard writer",
        _KEEP_IN_PARENT,
        "torch.utils.tensorboard.SummaryWriter torch.utils.tensorboard.writer.SummaryWriter "
        "tensorboardX.SummaryWriter",
    ),
    (
        "a pool of workers",
        _KEEP_IN_PARENT,
        "multiprocessing.Pool multiprocessing.pool.ThreadPool multiprocessing.dummy.Pool "
        "concurrent.futures.ThreadPoolExecutor concurrent.futures.ProcessPoolExecutor",
    ),
    ("thread-local storage", "Make a new one in `__setstate__`.", "threading.local"),
    ("a thread", _KEEP_IN_PARENT, "threading.Thread threading.Timer"),
    ("a child process", _KEEP_IN_PARENT, "subprocess.Popen"),
    (
        "a threading primitive",
        _NOT_SHARED,
        "threading.Condition threading.Event threading.Semaphore threading.BoundedSemaphore "
        "threading.Barrier queue.Queue queue.LifoQueue queue.PriorityQueue "
        "queue.SimpleQueue",
    ),
)

HANDLES: dict[str, Handle] = {
    "lmdb.open": LMDB,
    "h5py.File": HDF5,
    "sqlite3.connect": SQLITE,
    "builtins.open": FILE,
    "zipfile.ZipFile": ZIP,
    "numpy.load": NPZ,
    "threading.Lock": LOCK,
    "threading.RLock": LOCK,
    **{
        f"multiprocessing.{name}": INHERITED_ONLY
        for name in _names("Lock RLock Semaphore Condition Event Queue JoinableQueue Value Array")
    },
    **{name: Handle(title, None, tip) for title, tip, names in _REPORTED for name in _names(names)},
}
# Members of a handle, or of what is derived from it, that refer back to it.
TIED_MEMBERS = {
    "lmdb.open": _names("begin get cursor"),
    "h5py.File": _names("attrs get"),
    "sqlite3.connect": _names("execute cursor"),
    "builtins.open": _names("read readline seek write"),
    "zipfile.ZipFile": _names("read open"),
}
TEAM_HANDLE = Handle("a handle that the settings list as unpicklable", advice=_OPEN_IN_WORKER)

# Library classes that keep a read-only lmdb environment.
HOLDS_LMDB = frozenset(
    f"torchvision.datasets.{module}{name}"
    for module in ("", "lsun.")
    for name in ("LSUN", "LSUNClass")
)
# Calls that register how a type is pickled; the type comes first.
REGISTERS_REDUCER = (
    "multiprocessing.reduction.ForkingPickler.register",
    "multiprocessing.reductions.ForkingPickler.register",
    "copyreg.pickle",
)
# Their result stands where a path could, but is none.
IN_MEMORY = _names("io.BytesIO io.StringIO six.BytesIO os.open")
REMOVES_PATH = _names("os.remove os.unlink os.rename os.replace shutil.rmtree shutil.move")
# Builtins that ask no more of their argument than one special method.
PROTOCOLS = {
    "builtins.len": "__len__",
    "builtins.bool": "__bool__",
    **dict.fromkeys(
        (f"builtins.{name}" for name in "iter list tuple set sorted enumerate zip".split()),
        "__iter__",
    ),
    "tqdm.tqdm": "__iter__",
}
