"""What is known of torch's checkpoints, and of the objects that go into them."""

from enum import Enum

from .boundaries import Slot

SAVE, LOAD = "torch.save", "torch.load"
# The module that state-dict adds. Its code visits every part of any object, so following values
# through it would show nothing: it counts as a library.
STATE_MODULE = "checkpoint_state"
TO_STATE, FROM_STATE = f"{STATE_MODULE}.to_state", f"{STATE_MODULE}.from_state"
SAVED_OBJECT, SAVE_PATH = Slot(0, "obj"), Slot(1, "f")
LOAD_PATH, SAVE_MODULE = Slot(0, "f"), Slot(2, "pickle_module")
# Naming a pickle module also turns the `weights_only` default off.
PICKLE_MODULE, WEIGHTS_ONLY = Slot(2, "pickle_module"), Slot(None, "weights_only")
# A file that has one of these words has dealt with that default in its own way.
ALLOW_LISTING = ("add_safe_globals", "safe_globals", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD")


def _words(text: str, prefix: str = "") -> frozenset[str]:
    return frozenset(prefix + word for word in text.split())


class Role(Enum):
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
MODES = _words("train eval")
MOVES = _words("to cuda cpu")
CASTS = _words("half double float bfloat16 type")
PARAMETER_ITERATORS = _words("parameters named_parameters buffers named_buffers")
# Methods of a module that give the same in training and in evaluation mode.
MODE_BLIND = (
    MOVES
    | CASTS
    | PARAMETER_ITERATORS
    | _words("state_dict load_state_dict zero_grad requires_grad_ share_memory flatten_parameters")
)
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

# No optimizer, tensor or dict has these.
MODEL_MEMBERS = MODES | _words("parameters named_parameters modules named_modules children")
MODEL_NAMES = _words("model net network agent")
GIVE_MODEL_BACK = _words("deepcopy de_parallel unwrap_model")
# What a checkpoint names if it holds a model of one of these libraries.
PARTS_OF_MODELS = {
    "torchvision": [
        "torchvision.*",
        "torchvision.models.detection._utils.[A-Z]*r",
        "torchvision.ops.*Mapper",
        "torchvision.transforms.*Mode",
    ],
    "timm": ["timm.*", "timm.*Format", "timm.*.FeatureInfo"],
    "transformers": ["transformers.*", "transformers.*Config"],
    "torch_geometric": [
        "torch_geometric.*",
        "torch_geometric.*inspector.Inspector",
        "torch_geometric.inspector.Parameter",
        "torch_geometric.inspector.Signature",
        "inspect._empty",
    ],
}
# Whatever these are called on, the result is plain data.
PLAIN_RESULTS = _words("state_dict item tolist len int float str detach")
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
        _words(
            "array asarray zeros ones empty full arange mean sum average concatenate stack",
            "numpy.",
        ),
        "a NumPy value",
    ),
}


def refused_by_default(name: str) -> str | None:
    """What to call the result of a library call, if `weights_only=True` refuses it."""
    if name.endswith(".parse_args") and not name.startswith("optparse"):
        return _REFUSED["argparse.Namespace"]
    return _REFUSED.get(name)
