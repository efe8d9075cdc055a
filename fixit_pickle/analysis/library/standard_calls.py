"""The calls of Python's own library, and of torch and its companions."""

from .boundaries import (
    DATALOADER,
    PROCESS,
    SUBMIT,
    TARGET,
    Boundary,
    Callback,
    Condition,
    Kind,
    Pickler,
    Slot,
)
from .calls import (
    DATASET,
    FORGETS,
    KEEPS,
    TRANSFORM,
    Keeps,
    Table,
    crossing,
    each,
    mapping,
    pickles,
    plain_loader,
    runs,
    zipping,
)
from .checkpoints import SAVE, SAVE_MODULE, SAVED_OBJECT, TO_STATE
from .handles import MADE_AGAIN, WORKER_CACHE
from .objects import CLASS_FACTORIES, NAMESPACES, WRAPPERS

_EXECUTOR = "concurrent.futures.ProcessPoolExecutor"
CONNECTION = "multiprocessing.connection.Connection"


def processes(package: str, pickler: Pickler) -> Table:
    """For `multiprocessing`, or a copy of it."""

    def running(callback: Callback, starts: bool = False) -> Boundary:
        return runs(callback, starts, pickler)

    function, pool = Slot(0, "func"), f"{package}.Pool()."
    mapped = running(mapping("func", "iterable"))
    starred = mapped._replace(callbacks=(Callback(function, leading=16),))
    applied = running(Callback(function, Slot(1, "args"), Slot(2, "kwds")))
    initializer = Callback(Slot(1, "initializer"), Slot(2, "initargs"))
    return {
        f"{package}.Process": crossing(running(TARGET)._replace(started_by=("start",))),
        f"{package}.Manager": crossing(Boundary(Kind.PROCESS, starts=True)),
        f"{package}.Pool": crossing(running(initializer, starts=True)),
        **each(pool, "map map_async imap imap_unordered", crossing(mapped)),
        **each(pool, "starmap starmap_async", crossing(starred)),
        **each(pool, "apply apply_async", crossing(applied)),
    }


_IN_EXECUTOR = Boundary(Kind.PROCESS, (Slot(1, "func"), *(Slot(n, None) for n in range(2, 8))))
_CALLS_BACK_ONLY = ("is_valid_file",)
_SPLITS_ONLY = ("lengths", "generator")

CALLS: Table = {
    **dict.fromkeys((*NAMESPACES, *WRAPPERS, TO_STATE, MADE_AGAIN, f"{WORKER_CACHE}()"), KEEPS),
    **each("functools.", "lru_cache() cache", KEEPS),
    **{f"{name}()": KEEPS for name in CLASS_FACTORIES},
    **each("builtins.", "map filter zip enumerate iter", KEEPS),
    **each("", "collections.defaultdict itertools.cycle", KEEPS),
    **each("functools.", "partial partialmethod", KEEPS),
    **each("", "numpy.vectorize torch.nn.Sequential", KEEPS),
    "torch.utils.data.random_split": KEEPS._replace(drops=_SPLITS_ONLY),
    **each("torch.utils.data.", "ChainDataset StackDataset", KEEPS),
    **each("torch.utils.data.", "Dataset IterableDataset TensorDataset", DATASET),
    "torch.utils.data.ConcatDataset": DATASET,
    # Each part that `random_split` gives counts as a Subset with the arguments of that call.
    "torch.utils.data.Subset": DATASET._replace(drops=_SPLITS_ONLY),
    **each(
        "torchvision.datasets.",
        "ImageFolder DatasetFolder folder.ImageFolder folder.DatasetFolder",
        DATASET._replace(drops=_CALLS_BACK_ONLY),
    ),
    DATALOADER: plain_loader(5, 6, 10),
    **processes(PROCESS.partition(".")[0], Pickler.PICKLE),
    "multiprocessing.spawn": crossing(
        runs(Callback(Slot(0, "fn"), Slot(1, "args"), leading=1), starts=True)
    ),
    _EXECUTOR: crossing(runs(Callback(Slot(2, "initializer"), Slot(3, "initargs")))),
    f"{_EXECUTOR}().submit": crossing(runs(SUBMIT, starts=True)),
    f"{_EXECUTOR}().map": zipping("fn"),
    **each(
        "asyncio.",
        "get_event_loop get_running_loop new_event_loop",
        FORGETS._replace(returns="asyncio.BaseEventLoop"),
    ),
    "asyncio.BaseEventLoop().run_in_executor": crossing(
        _IN_EXECUTOR._replace(starts=True), Condition(Slot(0, "executor"), (_EXECUTOR,))
    ),
    **each("pickle.", "dump dumps Pickler().dump", pickles(0, "obj")),
    **each("multiprocessing.", "Queue().put JoinableQueue().put", pickles(0, "obj")),
    "multiprocessing.Pipe": FORGETS._replace(returns=CONNECTION),
    f"{CONNECTION}().send": pickles(0, "obj"),
    "numpy.save": pickles(1, "arr"),
    "torch.distributed.all_gather_object": pickles(1, "obj"),
    "torch.distributed.gather_object": pickles(0, "obj"),
    "torch.distributed.broadcast_object_list": pickles(0, "object_list", is_each=True),
    SAVE: crossing(Boundary(Kind.CHECKPOINT, (SAVED_OBJECT,), pickle_module=SAVE_MODULE)),
}

_CLASS = r"([\w.]+\.)?[A-Z]\w*"
# By pattern; the first that matches counts.
FAMILIES: Table = {
    rf"(torchvision|torchaudio)\.datasets\.{_CLASS}": DATASET,
    rf"torchvision\.transforms\.{_CLASS}": TRANSFORM,
    # A layer or a schedule keeps its function.
    rf"torch\.(nn|optim)\.{_CLASS}": FORGETS._replace(keeps=Keeps.FUNCTIONS),
    r"(torch|numpy|pandas|scipy|cv2|PIL|skimage|matplotlib|tqdm|h5py|lmdb|yaml)\..*": FORGETS,
}
