"""What library calls return."""

import re

from .checkpoints import FROM_STATE
from .handles import REPLACING

# The result is the first argument, or a copy of it.
RETURNS_ARGUMENT = frozenset(
    {"copy.copy", "copy.deepcopy", "contextlib.closing", "builtins.staticmethod", FROM_STATE}
    | {"contextlib.ExitStack().enter_context", *REPLACING}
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

# A file that subclasses a library's dataset has one of these words.
DATASET_WORDS = (
    "__getitem__ datasets Dataset IterableDataset TensorDataset Subset ConcatDataset BaseDataset "
    "InMemoryDataset CacheDataset webdataset IterDataPipe"
).split()
TRANSFORM_WORDS = ("transforms", "albumentations", "imgaug", "kornia", "torchio", "DatasetMapper")
TRANSFORM_ATTRIBUTES = ("transform", "transforms", "target_transform")
LOADER_FUNCTIONS = ("collate_fn", "data_collator", "worker_init_fn")
TRANSFORM_REGISTRIES = ("TRANSFORMS", "PIPELINES")
# A library that is not known is presumed to keep a function, but not as the argument of these...
USED_UP_BY = frozenset(
    "map apply applymap filter sort sorted reduce agg aggregate groupby sub transform "
    "fit_transform predict encode minimize load cond while_loop fori_loop map_fn scan".split()
)
# ...nor under these keywords.
USED_UP_AS = ("key", "map_location", "object_hook", "callback")
# Methods that a loader or a Process calls only inside the worker.
WORKER_METHODS = frozenset({"__getitem__", "__getitems__", "__iter__", "__next__", "__setstate__"})
# Decorators of Hydra, click, typer, sacred, gin and pyrallis, which pass a function its arguments.
SUPPLY_ARGUMENTS = frozenset("main command automain capture configurable wrap".split())
# Methods of a torch module, which keeps the function.
REGISTER_HOOK = (
    "register_forward_hook register_forward_pre_hook register_backward_hook "
    "register_full_backward_hook register_full_backward_pre_hook"
).split()
# A constructor that calls one of these keeps all its arguments.
STORE_ARGUMENTS = ("locals", "store_attr")
# Nobody pickles an object that has one of their classes as a base.
NEVER_PICKLED = tuple(
    "threading. unittest. asyncio. http. socketserver. argparse. logging. tkinter. PyQt PySide "
    "qtpy. wx.".split()
)
# These take the `__name__` of a function that they are given.
READS_NAME = re.compile(r"numpy\.vectorize|sklearn\.metrics\.make_scorer|.*\.(agg|aggregate)")
# Settings that an object is made with, and that none of its methods changes.
FIXED_MEMBERS = frozenset(
    f"accelerate.Accelerator().{name}"
    for name in "mixed_precision distributed_type use_fp16 num_processes process_index".split()
)
DEEP_COPIES = tuple(
    "copy.deepcopy dataclasses.asdict dataclasses.astuple torch.optim.swa_utils.AveragedModel "
    "timm.utils.ModelEma timm.utils.ModelEmaV2 timm.utils.ModelEmaV3".split()
)
# Their other hooks are called by the parent, if at all.
KNOWN_BASES = ("?", "torch.", "pytorch_lightning.", "builtins.", "abc.", "typing.", "enum.")
