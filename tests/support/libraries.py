"""Find the real object behind a name in the table of library calls."""

import importlib
import inspect
import os

import pytest

from fixit_pickle.analysis.library import Library, built_in_table
from fixit_pickle.source.settings import Settings

# Or importing ultralytics looks for the internet.
os.environ["YOLO_OFFLINE"] = "true"
CALLS, FAMILIES = built_in_table()
LIBRARY = Library(Settings())
# The table's name is a short form, which the library itself does not offer.
SPELLINGS = {
    "fastai": "fastai.vision.all",
    "anndata.BackedAnnData": "anndata.read_h5ad",
    "h5py.listed_member": "h5py.Group.values",
    "multiprocessing.spawn": "torch.multiprocessing.spawn",
    "worker_objects": "fixit_pickle_codemods.carrying.snippets.worker_objects",
    "checkpoint_state": "fixit_pickle_codemods.state_dict.snippets.checkpoint_state",
}
# Functions whose result has methods in the table, and the class of that result.
RESULTS = {
    "multiprocessing.Pool": "multiprocessing.pool.Pool",
    "multiprocessing.Queue": "multiprocessing.queues.Queue",
    "multiprocessing.JoinableQueue": "multiprocessing.queues.JoinableQueue",
    "multiprocess.Pool": "multiprocess.pool.Pool",
}
# The entry also stands for the items of that call's result, and has its arguments then.
MADE_BY = {"torch.utils.data.Subset": "torch.utils.data.random_split"}
# Releases before these are still in use.
REMOVED = {
    "cv2.CascadeClassifier": "OpenCV 5",
    "cv2.HOGDescriptor": "OpenCV 5",
    "torchdata.datapipes.iter.IterDataPipe": "torchdata 0.10",
}


def load(name):
    """What Python finds under a dotted name. Skips the test if the library is not installed."""
    top, *rest = name.split(".")
    found, path = pytest.importorskip(top), top
    if name in REMOVED and not hasattr(found, rest[0]):
        pytest.skip(f"{name} was removed in {REMOVED[name]}")
    for word in rest:
        path += f".{word}"
        if inspect.ismodule(found) and not hasattr(found, word):
            found = _submodule(path)
        else:
            found = getattr(found, word)
    return found


def _submodule(path):
    try:
        return importlib.import_module(path)
    except ModuleNotFoundError as error:
        if not f"{path}.".startswith(f"{error.name}."):
            pytest.skip(f"{path} needs {error.name}")
        raise


def resolve(name):
    """For `Maker().method`, the function in the class. For `maker()`, the maker."""
    maker, _, member = name.partition("()")
    if member:
        return getattr(resolve(RESULTS.get(maker, maker)), member.lstrip("."))
    for short, real in SPELLINGS.items():
        if f"{maker}.".startswith(f"{short}."):
            return load(real + maker.removeprefix(short))
    return load(maker)
