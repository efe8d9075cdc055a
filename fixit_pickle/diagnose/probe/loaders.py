"""Hooks in torch's DataLoader: counting batches, and the loaders that have not had their turn."""

import itertools
import sys
import weakref
from typing import Any, Callable, List, Tuple

from . import failures, fingerprint, places
from .channel import SETTINGS, emit, emit_last
from .patching import around
from .trial import Trial, as_if_spawning

Call = Callable[..., Any]

BOUNDARY = "DataLoader"
# From torch 0.3 to today.
_ITERATORS = "_BaseDataLoaderIter _MultiProcessingDataLoaderIter _DataLoaderIter DataLoaderIter"
_SENT = ("dataset", "collate_fn", "worker_init_fn")

_batches = itertools.count(1)
_batches_without_workers = itertools.count()
_waiting: List[Tuple["weakref.ref[Any]", List[places.Place]]] = []


def on_dataloader(module: Any) -> None:
    @around(module.DataLoader, "__init__")
    def init(original: Call, self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        _waiting.append((weakref.ref(self), places.stack()))

    @around(module.DataLoader, "__iter__")
    def iterate(original: Call, self: Any) -> Any:
        _waiting[:] = [each for each in _waiting if each[0]() is not None and each[0]() is not self]
        return original(self)

    for name in _ITERATORS.split():
        cls = getattr(module, name, object)
        for method in {"__next__", "next"} & vars(cls).keys():
            around(cls, method)(_next_batch)


def on_utils(utils: Any) -> None:
    """A worker wraps an exception, to raise it in the parent."""

    def init(original: Call, self: Any, *args: Any, **kwargs: Any) -> None:
        error = sys.exc_info()[1]
        if error and sys.modules["multiprocessing"].current_process().name != "MainProcess":
            failures.in_worker(error)
        original(self, *args, **kwargs)

    if "ExceptionWrapper" in vars(utils) and utils.ExceptionWrapper.__module__ == utils.__name__:
        around(utils.ExceptionWrapper, "__init__")(init)


def _next_batch(original: Call, iterator: Any) -> Any:
    batch = original(iterator)
    if not getattr(iterator, "_num_workers", getattr(iterator, "num_workers", 0)):
        if next(_batches_without_workers) == 0:
            emit("no-workers")
        return batch
    number = next(_batches)
    emit("batch", **fingerprint.of(BOUNDARY, number - 1, batch, places.stack()))
    if number >= SETTINGS["batches"]:
        finish("enough")
    return batch


def finish(event: str) -> None:
    """End the run. A validation loader would start an epoch later: pickle its parts now."""
    for reference, frames in _waiting if SETTINGS["method"] != "fork" else ():
        loader = reference()
        if loader is not None and loader.num_workers:
            roots = [(name, getattr(loader, name, None)) for name in _SENT]
            with as_if_spawning():
                trial = Trial(None, True)
                error = trial.error_of([value for _, value in roots])
                if error:
                    fields = failures.unpicklable(BOUNDARY, roots, trial, error, frames)
                    emit("unpicklable", is_waiting=True, **fields)
    emit_last(event)


def worker_arguments(process: Any) -> failures.Roots:
    """What a loader gives to this process, by name. Empty for any other process."""
    target: Any = getattr(process, "_target", None)
    if getattr(target, "__name__", "") != "_worker_loop" or not hasattr(target, "__code__"):
        return []
    names = ["worker_init_fn" if n == "init_fn" else n for n in target.__code__.co_varnames]
    return list(zip(names, process._args)) if "dataset" in names else []
