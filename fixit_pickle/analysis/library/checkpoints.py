"""What torch and torch-ema keep in a state_dict, and what they leave out."""

from enum import Enum

from .boundaries import Slot

SAVE, LOAD = "torch.save", "torch.load"
SAVED_OBJECT, SAVE_PATH = Slot(0, "obj"), Slot(1, "f")
LOAD_PATH, MAP_LOCATION = Slot(0, "f"), Slot(1, "map_location")
# Naming a pickle module also turns the `weights_only` default off.
PICKLE_MODULE, WEIGHTS_ONLY = Slot(2, "pickle_module"), Slot(None, "weights_only")
# A file that has one of these words has dealt with that default in its own way.
ALLOW_LISTING = ("add_safe_globals", "safe_globals", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD")


def _words(text: str, prefix: str = "") -> frozenset[str]:
    return frozenset(prefix + word for word in text.split())


class Role(Enum):
    """In the order in which they are built: each may hold the one before."""

    MODEL = "model"
    OPTIMIZER = "optimizer"
    SCHEDULER = "scheduler"
    SCALER = "gradient scaler"
    EMA = "moving average"


EMA_MODULE, EMA_CLASS = "torch_ema", "ExponentialMovingAverage"
EMA_FIELDS = ("decay", "num_updates", "shadow_params", "collected_params")
# From torch-ema 0.3 on, these may be called without the parameters.
EMA_METHODS = _words("update copy_to store restore average_parameters")

_NOT_LAYERS = _words("Parameter Buffer UninitializedParameter UninitializedBuffer")
_MODEL_MAKERS = _words(
    "timm.create_model timm.models.create_model pytorch_lightning.LightningModule "
    "transformers.PreTrainedModel torch.optim.swa_utils.AveragedModel "
    "torch_geometric.nn.MessagePassing"
)


def role_of_library(name: str) -> Role | None:
    """For a library class, or a function that builds an object."""
    package, _, last = name.rpartition(".")
    if "(" in name:
        return None
    if name in _MODEL_MAKERS:
        return Role.MODEL
    if package.startswith("torchvision.models"):
        return None if "Weights" in name or last.startswith(("list_", "get_w")) else Role.MODEL
    if last == "from_pretrained" and package.startswith("transformers."):
        return Role.MODEL if "Model" in package or "For" in package else None
    if not last.lstrip("_")[:1].isupper():
        return None
    if package.startswith("torch.nn") and not package.startswith("torch.nn.utils"):
        return None if last in _NOT_LAYERS else Role.MODEL
    if package.startswith("torch.optim"):
        return Role.SCHEDULER if "lr_scheduler" in package or last == "SWALR" else Role.OPTIMIZER
    if package.startswith("torch.") and last == "GradScaler":
        return Role.SCALER
    return Role.EMA if name == f"{EMA_MODULE}.{EMA_CLASS}" else None


# Wrapper -> the attribute that holds the model, which is also the prefix of its keys.
MODEL_WRAPPERS = {
    "torch.nn.DataParallel": "module",
    "torch.nn.parallel.DistributedDataParallel": "module",
    "apex.parallel.DistributedDataParallel": "module",
    "torch.compile": "_orig_mod",
}
# These can be put back on without a process group.
REWRAPPABLE = _words("torch.nn.DataParallel torch.compile")

MODES = _words("train eval")
MOVES = _words("to cuda cpu")
CASTS = _words("half double float bfloat16 type")
DTYPES = _words("half double float float16 float32 float64 bfloat16 dtype")
PARAMETER_ITERATORS = _words("parameters named_parameters buffers named_buffers")
LAYER_ITERATORS = _words("modules named_modules children named_children get_submodule values items")
# Methods of a module, or of a container on it, that change what a state_dict doesn't record.
MUTATORS = _words(
    "add_module register_module register_buffer register_parameter register_forward_hook "
    "register_forward_pre_hook register_backward_hook register_full_backward_hook set_submodule "
    "append appendleft extend insert pop popitem update clear remove setdefault add discard sort "
    "reverse __setattr__ __delattr__ fuse_model resize_token_embeddings add_param_group freeze "
    "unfreeze fit fit_transform partial_fit"
)
# The tensors of torch's own layers, all of which a state_dict holds.
STATE_PREFIXES = ("weight", "bias", "running_", "num_batches_tracked", "in_proj_")
# Methods of a module that give the same in training and in evaluation mode.
MODE_BLIND = (
    MOVES
    | CASTS
    | PARAMETER_ITERATORS
    | _words("state_dict load_state_dict zero_grad requires_grad_ share_memory flatten_parameters")
)
# A call whose name has one of these, in lower case, behaves differently in the two modes.
MODE_SENSITIVE = tuple("drop batchnorm batch_norm instancenorm rrelu transformer spectral".split())

_SHARED = _words("state_dict load_state_dict")
MEMBERS = {
    Role.MODEL: _SHARED
    | MODES
    | MODE_BLIND
    | _words("modules named_modules children named_children get_submodule apply forward training")
    | _words("compile _modules add_module register_buffer register_forward_hook"),
    Role.OPTIMIZER: _SHARED | _words("step zero_grad param_groups state defaults add_param_group"),
    Role.SCHEDULER: _SHARED | _words("step get_last_lr get_lr last_epoch optimizer base_lrs"),
    Role.SCALER: _SHARED | _words("scale step update unscale_ get_scale is_enabled"),
    Role.EMA: _SHARED | EMA_METHODS | {"to", *EMA_FIELDS},
}
# No tensor or dict has these, so a loaded value on which one is used is a whole object.
OBJECT_MEMBERS = (
    _SHARED
    | MODES
    | _words("parameters named_parameters modules named_modules children forward module _orig_mod")
    | _words("zero_grad step param_groups copy_to average_parameters shadow_params get_last_lr")
)
# Only tensors, arrays and dicts have these.
DATA_MEMBERS = _words(
    "items keys values get pop shape size numpy item tolist view reshape unsqueeze squeeze long "
    "permute transpose mean sum max min dim detach clone T t argmax flatten contiguous"
)

# Library calls that only look at a model. A name that starts with `?` is any object's method.
ONLOOKERS = (
    _words("print str repr len isinstance hasattr type id format callable next", "builtins.")
    | _words(
        "info debug warning write format add_graph watch log add_text append load_state_dict", "?."
    )
    | _words(
        "torch.save copy.deepcopy copy.copy torch.onnx.export torch.jit.trace torch.jit.script "
        "torchsummary.summary torchinfo.summary wandb.watch torch.nn.parallel.data_parallel "
        "torch.nn.utils.clip_grad_norm_ torch.utils.checkpoint.checkpoint pickle.dumps"
    )
)
# Library calls that rework the layer that they are given.
SURGERY = (
    "torch.nn.utils.prune.",
    "torch.nn.utils.parametri",
    "torch.nn.utils.weight_norm",
    "torch.nn.utils.spectral_norm",
    "torch.nn.utils.remove_",
    "torch.quantization.",
    "torch.ao.",
    "builtins.setattr",
    "builtins.delattr",
)
# The result yields what the arguments yield.
PASS_ITEMS = _words(
    "enumerate zip list tuple iter next reversed filter sorted dict", "builtins."
) | {
    "itertools.chain",
    "builtins.getattr",
    "builtins.vars",
}
# A tensor that one of these gives has another shape than the one that went in.
RESHAPING = _words(
    "cat concat stack vstack hstack repeat repeat_interleave tile pad index_select narrow "
    "masked_select interpolate resize_ set_"
)
# A class that defines one of these decides for itself what its state_dict holds.
STATE_HOOKS = _words("state_dict load_state_dict _save_to_state_dict _load_from_state_dict")
# `import torch` or `import torchvision` is enough to reach what these hold.
ALWAYS_IMPORTED = _words("torch torchvision torchvision.models") | _words(
    "nn nn.parallel optim optim.lr_scheduler amp cuda.amp", "torch."
)
# Whatever these are called on, the result is plain data.
PLAIN_RESULTS = _words("state_dict item tolist len int float str detach")
# A layer under these keeps a computed weight, which `copy.deepcopy` refuses.
NOT_COPYABLE = _words("weight_norm spectral_norm")

SEEDING = ("manual_seed", "seed_everything", "set_seed", "set_rng_state", "set_determinism")
RANDOM_TENSORS = _words(
    "rand randn randint randperm normal bernoulli multinomial rand_like randn_like poisson",
    "torch.",
)
RANDOM_FILLS = _words(
    "normal_ uniform_ random_ bernoulli_ exponential_ orthogonal_ trunc_normal_ xavier_normal_ "
    "xavier_uniform_ kaiming_normal_ kaiming_uniform_"
)
# Generators that `torch.random.fork_rng` doesn't put back.
OTHER_RANDOM = ("random.", "numpy.random.", "scipy.stats.")
# A tensor given to one of these ends up in the state_dict.
STATE_MAKERS = _words("Parameter Buffer register_buffer register_parameter copy_ from_pretrained")

_PURE_PACKAGES = tuple(
    f"{name}."
    for name in "torch torchvision math numpy collections functools itertools operator copy "
    "typing timm einops torch_ema torch_geometric types dataclasses warnings logging".split()
)
_IMPURE = _words(
    "torch.load torch.save torch.manual_seed torch.cuda.manual_seed torch.seed torch.Generator "
    "torch.set_default_dtype torch.set_default_tensor_type torch.set_grad_enabled numpy.load "
    "numpy.loadtxt numpy.save builtins.open builtins.print builtins.input builtins.eval "
    "builtins.exec builtins.globals builtins.locals"
)
RUN_TIME_VALUES = ("sys.argv", "os.environ")


def is_pure(name: str) -> bool:
    """Whether a library call reads and changes nothing but its arguments and torch's generator."""
    if name in _IMPURE or name.startswith(("torch.distributed.", "torch.utils.data.")):
        return False
    return name.startswith(("?", "builtins.", *_PURE_PACKAGES)) or bool(role_of_library(name))


_CHANNELS = (Slot(0, "in_channels"), Slot(1, "out_channels"), Slot(2, "kernel_size"))
_RECURRENT = (Slot(0, "input_size"), Slot(1, "hidden_size"), Slot(2, "num_layers"))
_SHAPE = tuple(Slot(position, "size") for position in range(5))
_DIMENSIONS = ("1d", "2d", "3d")
# Arguments that show in a state_dict's shapes, so that a wrong one fails to load.
SIZES: dict[str, tuple[Slot, ...]] = {
    "torch.nn.Linear": (Slot(0, "in_features"), Slot(1, "out_features"), Slot(2, "bias")),
    "torch.nn.Embedding": (Slot(0, "num_embeddings"), Slot(1, "embedding_dim")),
    "torch.nn.EmbeddingBag": (Slot(0, "num_embeddings"), Slot(1, "embedding_dim")),
    "torch.nn.LayerNorm": (Slot(0, "normalized_shape"),),
    "torch.nn.MultiheadAttention": (Slot(0, "embed_dim"),),
    **{f"torch.nn.Conv{kind}{d}": _CHANNELS for kind in ("", "Transpose") for d in _DIMENSIONS},
    **{f"torch.nn.BatchNorm{d}": (Slot(0, "num_features"),) for d in _DIMENSIONS},
    **{f"torch.nn.{n}{c}": _RECURRENT for n in ("RNN", "LSTM", "GRU") for c in ("", "Cell")},
}
# Likewise, if the tensor becomes a parameter or a buffer.
TENSOR_SIZES = dict.fromkeys(
    _words("zeros ones empty randn rand eye arange Tensor FloatTensor", "torch."), _SHAPE
) | {"torch.full": _SHAPE[:1]}

# The calls whose arguments alone decide a new tensor's shape.
FRESH_TENSORS = _words("zeros ones empty full rand randn eye tensor Tensor FloatTensor from_numpy")
# A layer's tensor -> the arguments that are its shape.
TENSOR_SHAPES = {
    ("torch.nn.Linear", "weight"): (Slot(1, "out_features"), Slot(0, "in_features")),
    ("torch.nn.Linear", "bias"): (Slot(1, "out_features"),),
    ("torch.nn.Embedding", "weight"): SIZES["torch.nn.Embedding"],
}

# Calls that give a file another name: source, then destination.
FILE_COPIES = _words("shutil.copy shutil.copy2 shutil.copyfile shutil.move") | _words(
    "rename replace symlink link", "os."
)
PATH_JOINS = _words("os.path.join posixpath.join pathlib.Path pathlib.PurePath")
SAME_PATH = _words("builtins.open builtins.str os.fspath gzip.open") | _words(
    "abspath realpath normpath expanduser", "os.path."
)
BUFFERS = _words("io.BytesIO tempfile.TemporaryFile")

ITERATOR_MAKERS = _words("filter map zip iter enumerate reversed", "builtins.") | _words(
    "chain cycle islice count", "itertools."
)
_REFUSED = {
    "argparse.Namespace": "an argparse Namespace",
    "types.SimpleNamespace": "a SimpleNamespace",
    "collections.defaultdict": "a defaultdict",
    "collections.deque": "a deque",
    "easydict.EasyDict": "an EasyDict",
    "pathlib.Path": "a Path",
    "numpy.random.get_state": "NumPy's random state",
    **dict.fromkeys(
        _words("array asarray zeros ones mean sum average concatenate stack", "numpy."),
        "a NumPy value",
    ),
}


def refused_by_default(name: str) -> str | None:
    """What to call the result of a library call, if `weights_only=True` refuses it."""
    if name.endswith(".parse_args") and not name.startswith("optparse"):
        return _REFUSED["argparse.Namespace"]
    return _REFUSED.get(name)
