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
    # For these the object stays as it is, and the added module tells multiprocessing what to send.
    AGAIN = "repeat the call that made it"
    COPY = "send its content"


# The added module. Its code counts as a library.
OBJECTS_MODULE = "worker_objects"
MADE_AGAIN, WORKER_CACHE = f"{OBJECTS_MODULE}.made_again", f"{OBJECTS_MODULE}.worker_cache"
# These return their argument, and have something else sent in its place.
REPLACING = frozenset(
    f"{OBJECTS_MODULE}.{name}"
    for name in ("left_behind", "sent_as_copy", "shared_file", "hdf5_members")
)
GLOBAL_GENERATORS = f"{OBJECTS_MODULE}.keep_generators_global"


class Handle(NamedTuple):
    title: str
    # None if no worker can have one. If one needs it, it is reported with the advice.
    family: Family | None = None
    advice: str = ""
    path: Slot | None = None
    mode: Slot | None = None
    # Members that neither change the handle nor depend on its earlier use.
    reads: frozenset[str] = frozenset()
    # Members that are tables: taking a part of one changes nothing.
    tables: frozenset[str] = frozenset()
    # Methods that set the position, and those whose result depends on it.
    seeks: frozenset[str] = frozenset()
    advances: frozenset[str] = frozenset()
    # Methods and attributes that set an option, which a new handle must be given too.
    options: frozenset[str] = frozenset()
    # Methods that return another handle.
    derives: Mapping[str, "Handle"] = MappingProxyType({})
    # Whether a member that is not listed, and is no getter, may change it.
    has_other_state: bool = False
    # A forked worker could not use the parent's either.
    is_parents: bool = False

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
    "len astype fields read_direct chunks value"
)
HDF5_MEMBER = Handle(
    "an h5py group or dataset", Family.DERIVED, reads=_HDF5_READS, derives=_HDF5_CHILDREN
)
_HDF5_CHILDREN.update(__getitem__=HDF5_MEMBER, get=HDF5_MEMBER, asstr=_VIEWS["keys"])
HDF5 = Handle(
    "an h5py file",
    Family.HDF5,
    path=Slot(0, "name"),
    mode=Slot(1, "mode"),
    reads=_HDF5_READS,
    derives=_HDF5_CHILDREN,
)
# What `values()` and `items()` of a group yield. No call has this name.
LISTED_MEMBER = "h5py.listed_member"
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
    options=_names("reconfigure"),
)
# `path.open(mode)`: the path is the receiver.
PATH_FILE = FILE._replace(path=None, mode=Slot(0, "mode"))
_ARCHIVE_MEMBER = Handle("an open member of an archive", advice="Keep its bytes instead.")
ZIP = Handle(
    "an open zip archive",
    Family.FILE,
    path=Slot(0, "file"),
    mode=Slot(1, "mode"),
    reads=_names("read namelist infolist getinfo extract extractall filelist filename NameToInfo"),
    options=_names("setpassword pwd"),
    derives={"open": _ARCHIVE_MEMBER},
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


def _reader(title: str, reads: str, path: str | None = None, mode: int | None = None) -> Handle:
    """It is opened from a path, and its `reads` name what they want."""
    slots = {"path": Slot(0, path), "mode": None if mode is None else Slot(mode, "mode")}
    return Handle(title, Family.FILE, reads=_names(reads), has_other_state=True)._replace(**slots)  # type: ignore[arg-type]


def _tool(title: str, reads: str = "") -> Handle:
    return Handle(title, Family.AGAIN, reads=_names(reads), has_other_state=True)


_ITEMS = "__getitem__ __contains__ __len__"
TAR = _reader("an open tar archive", "extract extractall name __iter__", "name", 1)._replace(
    derives={"extractfile": _ARCHIVE_MEMBER}
)
# What an archive's own list of members shows in. Some of these give out that very list.
MEMBER_LISTS = _names("infolist filelist NameToInfo namelist members getmembers getnames files")
MEMORY_MAP = _tool("a memory map", "__getitem__ __len__ find rfind size")._replace(
    seeks=FILE.seeks, advances=_names("read read_byte readline tell")
)
CACHE = _tool("a cache around a function", "__call__ cache_info cache_clear")
STANDARD_STREAMS = ("sys.stdout", "sys.stderr", "sys.__stdout__", "sys.__stderr__")
PROCESS_HANDLE = Handle("a started process", advice=_KEEP_IN_PARENT, is_parents=True)
_OPENCV = _tool(
    "an OpenCV algorithm",
    "apply detect compute detectAndCompute detectMultiScale calc knnMatch match empty",
)
_BY_NAMES = {
    "tarfile.open tarfile.TarFile tarfile.TarFile.open": TAR,
    "gzip.open gzip.GzipFile bz2.open bz2.BZ2File lzma.open lzma.LZMAFile codecs.open "
    "lz4.frame.open": FILE._replace(path=Slot(0, "filename")),
    "io.FileIO": FILE,
    "soundfile.SoundFile": FILE._replace(
        reads=_names("name frames samplerate channels __len__ seekable"),
        advances=_names("read blocks buffer_read buffer_read_into tell"),
    ),
    "openslide.OpenSlide openslide.open_slide": _reader(
        "an open slide",
        "read_region dimensions level_count level_dimensions level_downsamples properties",
        "filename",
    ),
    "pysam.FastaFile pysam.Fastafile": _reader(
        "an open FASTA file", f"fetch references lengths nreferences {_ITEMS}", "filename"
    ),
    "pysam.TabixFile": _reader("an open tabix file", "fetch contigs header", "filename"),
    "pysam.AlignmentFile": _reader(
        "an open alignment file", "references lengths has_index header", "filename", 1
    ),
    "tifffile.TiffFile": _reader("an open TIFF file", "asarray")._replace(mode=Slot(None, "mode")),
    "mrcfile.open mrcfile.mmap": _reader("an open MRC file", "data header voxel_size", "name", 1),
    "pyfaidx.Fasta": _reader(
        "an open FASTA file", f"keys items values __iter__ {_ITEMS}", "filename"
    ),
    "pyBigWig.open": _reader(
        "an open bigWig file", "values stats chroms intervals header"
    )._replace(mode=Slot(1, None)),
    "anndata.BackedAnnData": _reader(
        "a backed AnnData",
        "X obs_names var_names shape n_obs n_vars __getitem__ __len__",
        "filename",
    )._replace(mode=Slot(1, "backed"), tables=_names("obs var obsm varm uns")),
    # Its class can't be pickled either, which the added module allows for.
    "safetensors.safe_open": _reader(
        "an open safetensors file", "keys metadata", "filename"
    )._replace(family=Family.AGAIN),
    "pyarrow.parquet.ParquetFile": _reader(
        "an open Parquet file",
        "read read_row_group read_row_groups iter_batches metadata schema schema_arrow "
        "num_row_groups",
        "source",
    ),
    "tables.open_file": _reader("an open HDF5 file", "root", "filename", 1),
    "netCDF4.Dataset": _reader(
        "an open netCDF file", "variables dimensions __getitem__", "filename", 1
    ),
    "rasterio.open": _reader(
        "an open raster",
        "read width height shape count bounds transform crs res meta profile nodata index",
        "fp",
        1,
    ),
    "mmap.mmap": MEMORY_MAP,
    "functools.lru_cache() functools.cache": CACHE,
    "cv2.createCLAHE cv2.CascadeClassifier cv2.HOGDescriptor cv2.BFMatcher": _OPENCV,
    "lxml.etree.XMLParser lxml.etree.HTMLParser": _tool("an XML parser", "__call__"),
    "lxml.etree.XPath": _tool("a compiled XPath", "__call__"),
    "argparse.ArgumentParser": _tool("an argument parser"),
    "hashlib.md5 hashlib.sha1 hashlib.sha256 hashlib.sha512 hashlib.blake2b": _tool(
        "a hash object", "digest hexdigest"
    ),
    "struct.Struct": _tool("a Struct", "pack unpack unpack_from iter_unpack pack_into size format"),
    "ctypes.CDLL ctypes.cdll.LoadLibrary": _tool("a shared library"),
    "onnxruntime.InferenceSession": _tool("an ONNX session", "run"),
    "MeCab.Tagger": _tool("a MeCab tagger", "parse parseToNode"),
    "fugashi.Tagger": _tool("a MeCab tagger", "parse parseToNodeList __call__"),
    "fasttext.load_model fasttext.FastText.load_model fasttext.FastText._FastText": _tool(
        "a fastText model", "predict words labels __getitem__"
    ),
    "jieba.Tokenizer": _tool("a jieba tokenizer", "cut lcut cut_for_search tokenize"),
    "opencc.OpenCC": _tool("an OpenCC converter", "convert"),
    "Stemmer.Stemmer": _tool("a stemmer", "stemWord stemWords"),
    "g2p_en.G2p": _tool("a G2p converter", "__call__ predict phonemes graphemes"),
    "tree_sitter.Parser": _tool("a tree-sitter parser", "parse"),
    "zstandard.ZstdCompressor zstandard.ZstdDecompressor": _tool(
        "a Zstandard codec", "compress decompress stream_reader"
    ),
    " ".join(
        f"rdkit.Chem.{module}.Get{kind}Generator"
        for module in ("rdFingerprintGenerator", "AllChem")
        for kind in ("Morgan", "RDKitFP", "AtomPair", "TopologicalTorsion")
    ): _tool("a fingerprint generator", "GetFingerprint GetFingerprintAsNumPy GetCountFingerprint"),
    "rdkit.Chem.ChemicalFeatures.BuildFeatureFactory": _tool(
        "a feature factory", "GetFeaturesForMol"
    ),
    "sqlalchemy.create_engine": _tool("a database engine"),
    "httpx.Client openai.OpenAI": _tool("an HTTP client"),
    " ".join(f"spconv.utils.Point2VoxelCPU{n}d" for n in range(1, 5)): _tool(
        "a voxel generator", "point_to_voxel point_to_voxel_empty_mean"
    ),
    "tensorflow.train.Coordinator": _tool("a thread coordinator", "should_stop"),
    "webrtcvad.Vad": _tool("a voice detector"),
    "SimpleITK.ImageFileReader SimpleITK.ResampleImageFilter": _tool("a SimpleITK object"),
    "redis.Redis redis.StrictRedis": _tool("a Redis client", "mget hget keys exists dbsize ping"),
    "random.SystemRandom": _tool("a system generator", "random randint uniform choice shuffle"),
    # A worker's own would lack the session that the parent has set up.
    "boto3.client boto3.resource boto3.Session().client": Handle(
        "an AWS client", advice=_OPEN_IN_WORKER
    ),
    "weakref.WeakValueDictionary weakref.WeakKeyDictionary": _tool("a weak dict"),
    "threading.local": _tool("thread-local storage"),
    "concurrent.futures.ThreadPoolExecutor": _tool("a pool of threads"),
    "torch.jit.script torch.jit.trace torch.jit.load": Handle("a scripted module", Family.COPY),
    "torch.Generator torch.Generator().manual_seed": Handle("a torch generator", Family.COPY),
    "multiprocessing.Process": PROCESS_HANDLE,
    "builtins.memoryview": Handle("a memoryview", advice=_OPEN_IN_WORKER),
    "open3d.geometry.PointCloud open3d.geometry.TriangleMesh open3d.geometry.KDTreeFlann "
    "open3d.visualization.SelectionPolygonVolume": Handle(
        "an Open3D object", advice="Keep its arrays, and build it where it is used."
    ),
    "tensorflow.Session tensorflow.compat.v1.Session": Handle("a session", advice=_OPEN_IN_WORKER),
    "annoy.AnnoyIndex": Handle("an Annoy index", advice=_OPEN_IN_WORKER),
    # A worker's own would watch another process.
    "psutil.Process": Handle("a view of a process", advice=_KEEP_IN_PARENT),
    "zipfile.Path": Handle("a path in an open archive", advice="Keep the member's name instead."),
    "weakref.ref": Handle("a weak reference", advice="Keep the object itself."),
    "types.MappingProxyType": Handle("a read-only view of a dict", advice="Keep the dict itself."),
    "io.TextIOWrapper os.fdopen wave.open pyarrow.memory_map astropy.io.fits.open": Handle(
        "an open file", advice=_OPEN_IN_WORKER
    ),
    "pandas.HDFStore": Handle("an open HDF5 file", advice=_OPEN_IN_WORKER),
    "cv2.VideoCapture av.open decord.VideoReader": Handle("an open video", advice=_OPEN_IN_WORKER),
    "shelve.open dbm.open plyvel.DB leveldb.LevelDB psycopg2.connect pymongo.MongoClient "
    "duckdb.connect": Handle("a database connection", advice=_OPEN_IN_WORKER),
    "csv.reader csv.DictReader": Handle("a csv reader", advice=_OPEN_IN_WORKER),
    "csv.writer csv.DictWriter": _tool("a csv writer", "writerow writerows writeheader"),
    "cv2.VideoWriter torch.utils.tensorboard.SummaryWriter "
    "tensorboardX.SummaryWriter logging.FileHandler logging.StreamHandler": Handle(
        "a writer", advice=_KEEP_IN_PARENT
    ),
    "tqdm.tqdm tqdm.trange": Handle("a progress bar", advice=_KEEP_IN_PARENT),
    "tempfile.TemporaryFile tempfile.NamedTemporaryFile": Handle(
        "a temporary file", advice=_KEEP_IN_PARENT
    ),
    "multiprocessing.Pool multiprocessing.pool.ThreadPool multiprocessing.dummy.Pool "
    "concurrent.futures.ProcessPoolExecutor": Handle("a pool of workers", advice=_KEEP_IN_PARENT),
    "multiprocessing.Manager": Handle("a manager", advice=_KEEP_IN_PARENT),
    "threading.Thread threading.Timer": Handle("a thread", advice=_KEEP_IN_PARENT, is_parents=True),
    "subprocess.Popen": Handle("a child process", advice=_KEEP_IN_PARENT),
    "threading.Condition threading.Event threading.Semaphore threading.BoundedSemaphore "
    "threading.Barrier queue.Queue queue.LifoQueue queue.PriorityQueue queue.SimpleQueue": _tool(
        "a threading primitive", "is_set empty full qsize __enter__"
    ),
}

HANDLES: dict[str, Handle] = {
    "lmdb.open": LMDB,
    "h5py.File": HDF5,
    LISTED_MEMBER: Handle(
        HDF5_MEMBER.title, advice="Keep their names, or open the file by its path with mode `r`."
    ),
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
    **{name: handle for names, handle in _BY_NAMES.items() for name in names.split()},
}
HANDLE_FAMILIES = {
    # Each frame changes a background model.
    r"cv2\.(\w+\.)?createBackgroundSubtractor\w+": _OPENCV._replace(reads=frozenset()),
    r"cv2\.(\w+\.)?(\w+_create|[A-Z]\w+\.create)": _OPENCV,
    r"cv2\.(dnn\.readNet\w*|dnn_Net)": _tool("an OpenCV network", "setInput forward empty"),
}
# With that argument, the call counts as the other.
VARIANTS = dict.fromkeys(
    ("anndata.read_h5ad", "scanpy.read"), (Slot(1, "backed"), "anndata.BackedAnnData")
)
# Members of a handle, or of what is derived from it, that refer back to it.
TIED_MEMBERS = {
    "lmdb.open": _names("begin get cursor"),
    "h5py.File": _names("attrs get"),
    "tables.open_file": _names("root"),
    "sqlite3.connect": _names("execute cursor"),
    "builtins.open": _names("read readline seek write"),
    "zipfile.ZipFile": _names("read open"),
}
SEEN_HANDLE = Handle("a library's object", advice=_KEEP_IN_PARENT)
SEEN_TOOL = _tool(SEEN_HANDLE.title, "__call__ encode decode")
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
