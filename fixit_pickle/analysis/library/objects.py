"""What library calls return, and which of their arguments the result keeps."""

from .checkpoints import FROM_STATE, TO_STATE

# The result is the first argument, or a copy of it.
RETURNS_ARGUMENT = frozenset(
    {"copy.copy", "copy.deepcopy", "contextlib.closing", "builtins.staticmethod", FROM_STATE}
)
# Methods of modules, tensors and containers that return the receiver, or a copy of it.
RETURNS_RECEIVER = frozenset(
    "to cuda cpu eval train float half double bfloat16 type apply requires_grad_ share_memory "
    "copy __enter__".split()
)
# The result has the items of the first argument.
SEQUENCES = frozenset(
    {f"builtins.{name}" for name in ("list", "tuple", "set", "frozenset", "sorted")}
    | {"collections.deque", "torch.nn.ModuleList", "numpy.array"}
)
# The result yields the items of the first argument, lazily.
ITERATORS = frozenset(
    {"builtins.iter", "builtins.reversed", "itertools.cycle", "itertools.islice", "tqdm.tqdm"}
)
# Built like dict(): from a mapping and keywords.
MAPPINGS = frozenset(
    {"builtins.dict", "collections.OrderedDict", "torch.nn.ModuleDict"}
    | {"easydict.EasyDict", "addict.Dict", "munch.Munch", "attrdict.AttrDict"}
)
# Keywords become attributes.
NAMESPACES = frozenset({"types.SimpleNamespace", "argparse.Namespace"})
# Wrapper -> the attribute that holds its first argument.
WRAPPERS = {
    "torch.nn.DataParallel": "module",
    "torch.nn.parallel.DistributedDataParallel": "module",
    "apex.parallel.DistributedDataParallel": "module",
    "torch.compile": "_orig_mod",
    "torch.utils.data.DataLoader": "dataset",
    "torch.utils.data.Subset": "dataset",
}
# These make a class at run time. Calling that class gives a value named `name()`.
CLASS_FACTORIES = frozenset(
    {"collections.namedtuple", "typing.NamedTuple", "dataclasses.make_dataclass", "builtins.type"}
)

_KEEPERS = frozenset(
    {"functools.partial", "collections.defaultdict", "torch.utils.data.random_split"}
    | {"torch.nn.Sequential", "torch.utils.data.ConcatDataset", "torch.utils.data.ChainDataset"}
    | {"torch.utils.data.StackDataset", "numpy.vectorize", TO_STATE}
    | {"builtins.map", "builtins.filter", "builtins.zip", "builtins.enumerate"}
    | {"builtins.iter", "itertools.cycle"}
    | {f"{name}()" for name in CLASS_FACTORIES}
    | NAMESPACES
    | WRAPPERS.keys()
)
_DATASET_PACKAGES = (
    "torchvision.datasets.",
    "torchaudio.datasets.",
    "torch_geometric.datasets.",
)
_TRANSFORM_PACKAGES = (
    "torchvision.transforms.",
    "torch_geometric.transforms.",
    "albumentations.",
    "monai.transforms.",
    "imgaug.augmenters.",
    "kornia.augmentation.",
    "pytorchvideo.transforms.",
    "torchio.",
)
_DATASET_CLASSES = frozenset(
    f"torch.utils.data.{name}"
    for name in ("Dataset", "IterableDataset", "TensorDataset", "Subset", "ConcatDataset")
) | frozenset(
    {"torch_geometric.data.Dataset", "torch_geometric.data.InMemoryDataset"}
    | {"monai.data.Dataset", "monai.data.CacheDataset"}
)
# A file that subclasses or builds one of those has one of these words.
DATASET_WORDS = frozenset({"datasets", *(name.rpartition(".")[2] for name in _DATASET_CLASSES)})
# These take loaders from a model or a data module, and iterate them.
TRAINER_METHODS = tuple(
    f"pytorch_lightning.Trainer().{name}" for name in ("fit", "validate", "test", "predict")
)
# Methods that a loader or a Process calls only inside the worker.
WORKER_METHODS = frozenset({"__getitem__", "__getitems__", "__iter__", "__next__", "__setstate__"})


def _is_class_in(name: str, packages: tuple[str, ...]) -> bool:
    return name.startswith(packages) and "(" not in name and name.rpartition(".")[2][:1].isupper()


def is_dataset(name: str) -> bool:
    return name in _DATASET_CLASSES or _is_class_in(name, _DATASET_PACKAGES)


def keeps_arguments(name: str) -> bool:
    return name in _KEEPERS or is_dataset(name) or _is_class_in(name, _TRANSFORM_PACKAGES)
