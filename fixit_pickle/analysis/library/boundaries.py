"""How a library call pickles its arguments, starts processes or calls a function back."""

from enum import Enum
from typing import NamedTuple


class Kind(Enum):
    LOADER = "loader"
    PROCESS = "process"
    PICKLE = "pickle"
    CHECKPOINT = "checkpoint"


TO_WORKERS = (Kind.LOADER, Kind.PROCESS)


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


class Pickler(Enum):
    PICKLE = "pickle"
    # These take lambdas, local classes and modules.
    DILL = "dill"
    # This one also takes along the globals of a script.
    CLOUDPICKLE = "cloudpickle"


class Condition(NamedTuple):
    """An argument is given, and may be true."""

    slot: Slot
    # ...and is a string that holds one of these, or an object of one.
    among: tuple[str, ...] = ()
    # ...or rather, this option of the settings object that it is.
    option: str = ""
    # It is seldom among `**options` that could not be followed.
    is_rare: bool = False


class Boundary(NamedTuple):
    kind: Kind
    # A loader's first is its dataset.
    sends: tuple[Slot, ...] = ()
    sends_all: bool = False
    callbacks: tuple[Callback, ...] = ()
    # Whether the call itself starts processes. Otherwise these methods of its result do, or
    # iterating it, if it is a loader.
    starts: bool = False
    started_by: tuple[str, ...] = ()
    # A loader's count, where 0 is as good as any other. Without it there are no workers.
    workers: Slot | None = None
    # Nothing leaves the process unless one of these holds.
    only_if: tuple[Condition, ...] = ()
    # ...or unless one of those other calls is made, and holds.
    only_with: tuple[str, ...] = ()
    # The object that the call makes sends itself.
    sends_result: bool = False
    # A method sends its own object too.
    sends_receiver: bool = False
    pickler: Pickler = Pickler.PICKLE
    # The argument that may name another one.
    pickle_module: Slot | None = None

    @property
    def may_stay(self) -> bool:
        """Whether it may just as well call its function in this process."""
        return self.kind is Kind.PROCESS and bool(self.only_if or self.only_with)


DATALOADER = "torch.utils.data.DataLoader"
PROCESS = "multiprocessing.Process"
# What DataLoader refuses when it has no workers.
WORKER_ONLY_OPTIONS = (
    "persistent_workers",
    "prefetch_factor",
    "timeout",
    "multiprocessing_context",
)


TARGET = Callback(Slot(1, "target"), Slot(3, "args"), Slot(4, "kwargs"))
SUBMIT = Callback(Slot(0, "fn"), forwards_rest=True)

# Calls back in the same process.
LOCAL_CALLBACKS: dict[str, Callback] = {
    "functools.partial": Callback(Slot(0, None), forwards_rest=True),
    "builtins.map": Callback(Slot(0, None), Slot(1, None, each=True)),
    "threading.Thread": TARGET,
    "concurrent.futures.ThreadPoolExecutor().submit": SUBMIT,
    "concurrent.futures.ThreadPoolExecutor().map": Callback(
        Slot(0, "fn"), Slot(1, None, each=True)
    ),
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
