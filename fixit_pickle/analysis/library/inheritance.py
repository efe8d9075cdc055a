"""What a forked worker inherits of libraries' state, and the module that hands it to others."""

import re
from enum import Enum

from .boundaries import Slot

WORKER_MODULE = "worker_state"
INHERIT = f"{WORKER_MODULE}.inherit"
INHERIT_CALL = f"{WORKER_MODULE}.inherit_call"
INHERIT_RANDOM_STATE = f"{WORKER_MODULE}.inherit_random_state"
# The helper that makes the objects of a class picklable by the call that made the class.
REBUILT_BY, REMADE = "_RebuiltBy", "_Remade"


class Setting(Enum):
    OF_RESULTS = "what workers compute, or whether they fail"
    OF_RESOURCES = "the threads and files that workers use"
    OF_LOGS = "what workers log, and where"
    # A loader's workers set their own, or run no model.
    OF_POOLS = "what a pool's workers compute"


SETTINGS = {
    "logging.basicConfig": Setting.OF_LOGS,
    **dict.fromkeys(
        "torch.set_default_dtype torch.set_default_tensor_type torch.set_default_device "
        "torchvision.set_image_backend torchvision.set_video_backend torchaudio.set_audio_backend "
        "numpy.seterr sys.setrecursionlimit csv.field_size_limit locale.setlocale "
        "csv.register_dialect monai.data.set_track_meta "
        "pillow_heif.register_heif_opener pillow_heif.register_avif_opener".split(),
        Setting.OF_RESULTS,
    ),
    **dict.fromkeys(
        "cv2.setNumThreads cv2.ocl.setUseOpenCL multiprocessing.set_sharing_strategy".split(),
        Setting.OF_RESOURCES,
    ),
    **dict.fromkeys(
        "torch.set_grad_enabled torch.autograd.set_grad_enabled torch.set_num_threads "
        "torch.use_deterministic_algorithms matplotlib.use".split(),
        Setting.OF_POOLS,
    ),
}
# With only these, `basicConfig` can be repeated: it then appends to its file.
LOG_OPTIONS = frozenset("level format datefmt style filename".split())
LOG_METHODS = frozenset("debug info warn warning warning_once error critical exception".split())
# Assigned to, as in `ImageFile.LOAD_TRUNCATED_IMAGES = True`.
SETTING_VARIABLES = {
    "LOAD_TRUNCATED_IMAGES": "PIL.ImageFile",
    "MAXBLOCK": "PIL.ImageFile",
    "MAX_IMAGE_PIXELS": "PIL.Image",
    "MAX_TEXT_CHUNK": "PIL.PngImagePlugin",
    "MAX_TEXT_MEMORY": "PIL.PngImagePlugin",
}

# Each call, with the generators that it seeds.
SEEDS = {
    "random.seed": ("random",),
    "numpy.random.seed": ("numpy",),
    "torch.manual_seed": ("torch",),
    "torch.random.manual_seed": ("torch",),
    **dict.fromkeys(
        "pytorch_lightning.seed_everything lightning.seed_everything transformers.set_seed "
        "accelerate.utils.set_seed".split(),
        ("random", "numpy", "torch"),
    ),
}
# The generator that a library draws from, unless it is given one.
GENERATORS = {
    "random": "random",
    **dict.fromkeys(("numpy", "scipy", "sklearn", "pandas", "skimage"), "numpy"),
    **dict.fromkeys(("torch", "torchvision"), "torch"),
}

# What these give can be pickled. Of another library's objects that is not known.
PICKLE_WELL = tuple(
    "? builtins. numpy. torch. torchvision. pandas. scipy. sklearn. PIL. os. pathlib. json. yaml. "
    "pickle. joblib. collections. argparse. types. random. time. datetime. math. re. glob. uuid. "
    "copy. functools. string. tempfile.mk multiprocessing. easydict. yacs. omegaconf. "
    "configparser.".split()
)
# Beside the handles, these can't be copied to a worker.
STAY_BEHIND = {
    "logging.getLogger": "a logger, whose copy would lack its handlers",
    "torch.utils.data.DataLoader": "a loader",
    "builtins.object": "an `object()`, whose copy would be another",
    "contextvars.ContextVar": "a context variable",
    "builtins.compile": "compiled code",
    **dict.fromkeys(("numpy.memmap", "numpy.lib.format.open_memmap"), "a memory map"),
}

# Each call that may map a file, with the argument for its mode and that argument's default.
MEMORY_MAPS = {
    "numpy.load": (Slot(1, "mmap_mode"), None),
    "numpy.memmap": (Slot(2, "mode"), "r+"),
    "numpy.lib.format.open_memmap": (Slot(1, "mode"), "r+"),
}
# These give an array over the memory of an argument.
ARRAY_VIEWS = {
    "numpy.frombuffer": Slot(0, "buffer"),
    **dict.fromkeys(("numpy.array_split", "numpy.split"), Slot(0, "ary")),
    "numpy.ndarray": Slot(2, "buffer"),
    "numpy.ctypeslib.as_array": Slot(0, "obj"),
    **dict.fromkeys(("numpy.asarray", "numpy.reshape", "numpy.ravel"), Slot(0, "a")),
}
# These members give one over the memory of their receiver.
VIEW_STEPS = frozenset("reshape view ravel squeeze transpose swapaxes T __getitem__".split())
SHARED_MEMORY = re.compile(
    r"(multiprocessing|torch\.multiprocessing)\..*(Array|Value|SharedMemory)|mmap\."
)
# With one of these, what is written to an `mmap` reaches no other process.
PRIVATE_MAPS = frozenset({"ACCESS_READ", "ACCESS_COPY", "MAP_PRIVATE"})
