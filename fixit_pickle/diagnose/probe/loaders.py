"""Hooks in torch's DataLoader: counting batches, and the loaders that have not had their turn."""

import contextlib
import itertools
import sys
import weakref
from typing import Any, Callable, Dict, List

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
# The loaders that have not been iterated, and where each loader was built.
_waiting: List["weakref.ref[Any]"] = []
_built: Dict[int, List[places.Place]] = {}
_last_started: List[places.Place] = []
_is_trying = False


def on_dataloader(module: Any) -> None:
    @around(module.DataLoader, "__init__")
    def init(original: Call, self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        _waiting.append(weakref.ref(self))
        _built[id(self)] = places.stack()

    @around(module.DataLoader, "__iter__")
    def iterate(original: Call, self: Any) -> Any:
        _waiting[:] = [each for each in _waiting if each() is not None and each() is not self]
        _last_started[:] = _built.get(id(self), [])
        if self.num_workers:
            emit("iterating")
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
    workers = getattr(iterator, "_num_workers", getattr(iterator, "num_workers", 0))
    if not workers:
        if next(_batches_without_workers) == 0:
            emit("no-workers")
        return batch
    number = next(_batches)
    frames = _last_started if _is_trying else places.stack()
    emit("batch", **fingerprint.of(BOUNDARY, number - 1, batch, frames))
    # Workers load ahead, so an error under spawn may have come from a batch beyond the last.
    ahead = 2 * workers + 2 if SETTINGS["overrun"] else 0
    if number >= SETTINGS["batches"] + ahead and not _is_trying:
        finish("enough")
    return batch


def last_started() -> List[places.Place]:
    """Where the loader that is starting its workers was built."""
    return _last_started


def finish(event: str) -> None:
    """End the run. A validation loader would start an epoch later: pickle its parts now."""
    _picklable_waiting()
    emit_last(event)


def try_waiting() -> None:
    """The program has died, perhaps for want of a GPU. Its loaders can be tried all the same."""
    global _is_trying
    _is_trying = True
    for loader in _picklable_waiting():
        # The hooks report what goes wrong.
        with contextlib.suppress(Exception):
            for _ in itertools.islice(loader, SETTINGS["batches"]):
                pass


def _picklable_waiting() -> List[Any]:
    """Of the waiting loaders that have workers. The rest of those are reported."""
    waiting = [each for each in (ref() for ref in _waiting) if getattr(each, "num_workers", 0)]
    _waiting.clear()
    return [each for each in waiting if SETTINGS["method"] == "fork" or _is_picklable(each)]


def _is_picklable(loader: Any) -> bool:
    roots = [(name, getattr(loader, name, None)) for name in _SENT]
    with as_if_spawning():
        trial, built = Trial(None, True), _built[id(loader)]
        error = trial.error_of([value for _, value in roots])
        if error:
            fields = failures.unpicklable(BOUNDARY, roots, trial, error, built)
            emit("unpicklable", is_waiting=True, built=built, **fields)
    return error is None


def worker_arguments(process: Any) -> failures.Roots:
    """What a loader gives to this process, by name. Empty for any other process."""
    target: Any = getattr(process, "_target", None)
    if getattr(target, "__name__", "") != "_worker_loop" or not hasattr(target, "__code__"):
        return []
    names = ["worker_init_fn" if n == "init_fn" else n for n in target.__code__.co_varnames]
    return list(zip(names, process._args)) if "dataset" in names else []
