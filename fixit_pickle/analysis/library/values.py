"""Which library names are modules, and which calls are lazy or give plain data."""


def _under(prefix: str, names: str) -> frozenset[str]:
    return frozenset(f"{prefix}.{name}" for name in names.split())


# The methods by which a container takes its last argument as one item.
ADD_ITEM = ("append", "appendleft", "add", "insert")

# What a worker count may be fitted to, and still be hard-coded.
MACHINE_FACTS = frozenset(
    "os.cpu_count multiprocessing.cpu_count psutil.cpu_count torch.cuda.device_count "
    "builtins.len".split()
)

# Submodules that `from package import name`, or `package.name`, gives.
SUBMODULES = frozenset().union(
    _under("numpy", "random linalg fft ma char polynomial"),
    _under("scipy", "ndimage signal io sparse stats linalg interpolate misc spatial special fft"),
    _under("scipy", "fftpack optimize io.wavfile spatial.distance"),
    _under("torch", "nn nn.functional nn.init fft linalg cuda random distributions optim"),
    _under("torch", "distributed special utils utils.data"),
    _under("torchvision", "transforms transforms.functional transforms.v2 io ops utils"),
    _under("torchvision", "transforms.v2.functional datasets models"),
    _under("torchaudio", "transforms functional sox_effects compliance.kaldi"),
    _under("PIL", "Image ImageOps ImageFilter ImageEnhance ImageDraw ImageChops ImageFont"),
    _under("skimage", "io transform color filters morphology measure exposure util feature draw"),
    _under("sklearn", "preprocessing metrics"),
    _under("librosa", "feature effects util core filters"),
    _under("pycocotools", "mask"),
    _under("matplotlib", "pyplot cm image"),
    _under("imgaug", "augmenters"),
    _under("kornia", "augmentation geometry filters color"),
    _under("imageio", "v2 v3"),
    _under("rdkit", "Chem Chem.AllChem"),
    _under("lxml", "etree"),
    _under("xml", "etree.ElementTree etree.cElementTree dom.minidom"),
    _under("pyarrow", "parquet"),
    _under("jax", "numpy random"),
    _under("os", "path"),
    _under("urllib", "request parse"),
)
# Calls that return a module which a worker can import by its name.
IMPORTERS = frozenset({"importlib.import_module", "builtins.__import__"})
# ...and one which it cannot.
MODULE_MAKERS = frozenset(
    "importlib.util.module_from_spec imp.load_source imp.new_module types.ModuleType "
    "importlib.machinery.SourceFileLoader().load_module".split()
)

VIEW_METHODS = frozenset({"keys", "values", "items"})
# Their methods of those names return something that can be pickled.
NOT_DICTS = (
    "pandas.",
    "omegaconf.",
    "collections.abc.",
    "collections.User",
    "collections.ChainMap",
    "typing.Mapping",
    "configparser.",
    "multiprocessing.",
    "redis.",
    "xml.",
    "lxml.",
    "datasets.",
    "torch.sparse",
    "torch_geometric.",
)
# Generators over the file system: functions, and methods of a path.
LISTING_FUNCTIONS = frozenset({"os.walk", "os.scandir", "glob.iglob"})
LISTING_METHODS = frozenset({"iterdir", "glob", "rglob"})
# Other iterators that cannot be pickled.
READERS = frozenset({"re.finditer", "csv.reader", "csv.DictReader"})
# ...and those whose items cannot be pickled either.
UNPICKLABLE_ITEMS = frozenset({"re.finditer", "os.scandir"})
# Iterators that can be pickled if their function and the iterators under them can.
MAPPERS = _under("builtins", "map filter") | _under("itertools", "starmap filterfalse takewhile")
# These make a list of their argument at once.
CONSUME_ARGUMENT = frozenset({"torch.utils.data.ConcatDataset"})
ENDLESS = _under("itertools", "cycle count repeat")
ADAPTERS = (
    MAPPERS
    | ENDLESS
    | _under("builtins", "zip enumerate iter reversed")
    | _under("itertools", "chain chain.from_iterable islice zip_longest")
)

# Calls that add or remove a file.
FILE_CHANGES = frozenset(
    "write_text write_bytes touch mkdir makedirs unlink remove rename rmtree copy copyfile move "
    "save imwrite savez extractall extract unpack_archive copytree urlretrieve system run call "
    "check_call".split()
)
# Their results are plain data, which a copy of a module's settings can hold.
PLAIN_RESULTS = (
    "os.path.",
    "math.",
    "time.",
    "datetime.",
    "random.",
    "numpy.random.",
    "uuid.",
    "os.getcwd",
    "os.getenv",
    "os.environ.get",
    "os.listdir",
    "os.cpu_count",
    "pathlib.Path",
    "json.load",
    "yaml.",
    "numpy.array",
    "torch.device",
    "torch.tensor",
    "torch.cuda.is_available",
    "torch.cuda.device_count",
    *_under(
        "builtins", "int float str bool len list tuple dict set sorted range min max round sum"
    ),
)
