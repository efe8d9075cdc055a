"""Which hook goes into which library."""

import sys
import warnings

from . import exits, loaders, pools, processes, saves, seeds, writes
from .channel import SETTINGS, emit
from .patching import ImportWatcher

_HOOKS = (
    ("multiprocessing.context", processes.on_context),
    ("multiprocessing.process", processes.on_process),
    ("multiprocessing.reduction", processes.on_reduction),
    ("multiprocessing.spawn", processes.on_spawn),
    ("multiprocessing.pool", pools.on_pool),
    ("concurrent.futures.process", pools.on_executor),
    ("pickle", saves.on_pickle),
    ("torch", saves.on_torch),
    ("torch.utils.data.dataloader", loaders.on_dataloader),
    # ExceptionWrapper has lived in each of these.
    ("torch._utils", loaders.on_utils),
    ("torch.utils.data._utils", loaders.on_utils),
    ("torch.utils.data.dataloader", loaders.on_utils),
    # These write files without Python's help.
    ("h5py._hl.files", writes.on_h5py),
    ("lmdb", writes.on_lmdb),
    ("sqlite3.dbapi2", writes.on_sqlite),
    ("torch.jit._script", writes.on_torchscript),
    ("safetensors", writes.on_safetensors),
    ("cv2", writes.on_opencv),
)


def install() -> None:
    if not SETTINGS:
        return
    emit("loaded")
    watcher = ImportWatcher()
    sys.meta_path.insert(0, watcher)
    for name, hook in _HOOKS:
        watcher.after(name, hook)
    if SETTINGS["compare"]:
        for name in seeds.SEEDERS:
            watcher.after(name, seeds.on_import)
    exits.watch()
    writes.watch_python()
    # Stopping the program early leaves these to the tracker, which removes them.
    warnings.filterwarnings("ignore", r"(resource|semaphore)_tracker: There appear to be")
