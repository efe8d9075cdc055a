"""Library calls that pickle their arguments, start processes or call a function back."""

from enum import Enum
from typing import NamedTuple


class Kind(Enum):
    LOADER = "loader"
    PROCESS = "process"
    PICKLE = "pickle"
    CHECKPOINT = "checkpoint"


class Slot(NamedTuple):
    """A parameter of a library callable."""

    position: int | None
    keyword: str | None
    # The argument is iterated in the parent, and only its items are sent.
    each: bool = False


class Callback(NamedTuple):
    """How a library calls a function that it is given."""

    function: Slot
    args: Slot | None = None
    kwargs: Slot | None = None
    # Arguments that the library puts first, such as the rank.
    leading: int = 0
    # The arguments after the function are passed on to it.
    forwards_rest: bool = False


class Boundary(NamedTuple):
    kind: Kind
    sends: tuple[Slot, ...] = ()
    sends_all: bool = False
    callbacks: tuple[Callback, ...] = ()
    # Whether the call itself starts processes. A loader does when iterated, a Process on start().
    starts: bool = False
    workers: Slot | None = None


DATASET = Slot(0, "dataset")
DATALOADER = "torch.utils.data.DataLoader"
PROCESS = "multiprocessing.Process"
# What DataLoader refuses when it has no workers.
WORKER_ONLY_OPTIONS = (
    "persistent_workers",
    "prefetch_factor",
    "timeout",
    "multiprocessing_context",
)


def _loader(workers: int | None, collate: int | None, init: int | None) -> Boundary:
    functions = Slot(collate, "collate_fn"), Slot(init, "worker_init_fn")
    callbacks = tuple(Callback(function, leading=1) for function in functions)
    slot = Slot(workers, "num_workers")
    return Boundary(Kind.LOADER, (DATASET, *functions), callbacks=callbacks, workers=slot)


def _runs(callback: Callback, starts: bool = False) -> Boundary:
    slots = tuple(slot for slot in (callback.function, callback.args, callback.kwargs) if slot)
    return Boundary(Kind.PROCESS, slots, callback.forwards_rest, (callback,), starts)


_FUNC = Slot(0, "func")
_MAP = Callback(_FUNC, Slot(1, "iterable", each=True))
_APPLY = Callback(_FUNC, Slot(1, "args"), Slot(2, "kwds"))
_TARGET = Callback(Slot(1, "target"), Slot(3, "args"), Slot(4, "kwargs"))
_SUBMIT = Callback(Slot(0, "fn"), forwards_rest=True)
_EXECUTOR = "concurrent.futures.ProcessPoolExecutor"
_POOL_MAPS = ("map", "map_async", "imap", "imap_unordered")
_STARMAP = Boundary(
    Kind.PROCESS, (_FUNC, Slot(1, "iterable", each=True)), callbacks=(Callback(_FUNC, leading=16),)
)

BOUNDARIES: dict[str, Boundary] = {
    DATALOADER: _loader(5, 6, 10),
    "torch_geometric.loader.DataLoader": _loader(None, None, None),
    "monai.data.DataLoader": _loader(1, None, None),
    "dgl.dataloading.GraphDataLoader": _loader(None, 1, None),
    "torchdata.stateful_dataloader.StatefulDataLoader": _loader(5, 6, 10),
    PROCESS: _runs(_TARGET),
    "multiprocessing.Manager": Boundary(Kind.PROCESS, starts=True),
    "multiprocessing.Pool": _runs(Callback(Slot(1, "initializer"), Slot(2, "initargs")), True),
    **{f"multiprocessing.Pool().{method}": _runs(_MAP) for method in _POOL_MAPS},
    "multiprocessing.Pool().starmap": _STARMAP,
    "multiprocessing.Pool().starmap_async": _STARMAP,
    "multiprocessing.Pool().apply": _runs(_APPLY),
    "multiprocessing.Pool().apply_async": _runs(_APPLY),
    "multiprocessing.spawn": _runs(Callback(Slot(0, "fn"), Slot(1, "args"), leading=1), True),
    _EXECUTOR: _runs(Callback(Slot(2, "initializer"), Slot(3, "initargs"))),
    f"{_EXECUTOR}().submit": _runs(_SUBMIT, True),
    f"{_EXECUTOR}().map": _runs(Callback(Slot(0, "fn"), Slot(1, None, each=True)), True),
    "tqdm.contrib.concurrent.process_map": _runs(
        Callback(Slot(0, "fn"), Slot(1, None, each=True)), True
    ),
    "pickle.dump": Boundary(Kind.PICKLE, (Slot(0, "obj"),)),
    "pickle.dumps": Boundary(Kind.PICKLE, (Slot(0, "obj"),)),
    "pickle.Pickler().dump": Boundary(Kind.PICKLE, (Slot(0, "obj"),)),
    "multiprocessing.Queue().put": Boundary(Kind.PICKLE, (Slot(0, "obj"),)),
    "torch.save": Boundary(Kind.CHECKPOINT, (Slot(0, "obj"),)),
}

# Calls back in the same process.
LOCAL_CALLBACKS: dict[str, Callback] = {
    "functools.partial": Callback(Slot(0, None), forwards_rest=True),
    "builtins.map": Callback(Slot(0, None), Slot(1, None, each=True)),
    "threading.Thread": _TARGET,
    "concurrent.futures.ThreadPoolExecutor().submit": _SUBMIT,
    "absl.app.run": Callback(Slot(0, "main"), leading=1),
    "fire.Fire": Callback(Slot(0, "component"), leading=16),
    "typer.run": Callback(Slot(0, "function"), leading=16),
}

# Where a start method is named.
START_METHOD_CHOICES = {
    "multiprocessing.set_start_method": Slot(0, "method"),
    "multiprocessing.get_context": Slot(0, "method"),
    "multiprocessing.spawn": Slot(5, "start_method"),
    DATALOADER: Slot(11, "multiprocessing_context"),
}
# These import a module by a name in a string.
NAME_LOADERS = {
    "importlib.import_module": Slot(0, "name"),
    "builtins.__import__": Slot(0, "name"),
    "runpy.run_module": Slot(0, "mod_name"),
}
# These run a file as a module of any name. The slot is the file's path.
PATH_LOADERS = {
    "importlib.util.spec_from_file_location": Slot(1, "location"),
    "importlib.machinery.SourceFileLoader": Slot(1, "path"),
    "imp.load_source": Slot(1, "pathname"),
    "runpy.run_path": Slot(0, "path_name"),
}
