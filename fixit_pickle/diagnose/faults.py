"""The kinds of failure that `verify` and `explain` know, and what cures each."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    name: str
    # The rule that covers it, if any does.
    rule: str | None
    # Why it fails, in one sentence.
    why: str
    advice: str


_BY_NAME = "Pickle sends a function or a class by name"
_OPEN_LATE = "Keep the path instead, and open it on first use in each process."

LAMBDA = Fault(
    "lambda",
    "local-callable",
    f"{_BY_NAME}, and a lambda has none by which another process could import it.",
    "Make it a module-level function, and bind what it captures with functools.partial.",
)
LOCAL_OBJECT = Fault(
    "local-object",
    "local-callable",
    f"{_BY_NAME}, and another process cannot import one that is defined inside a function.",
    "Move it to module level, and pass it what it captures as arguments.",
)
NOT_IMPORTABLE = Fault(
    "not-importable",
    "spawn-hazard",
    f"{_BY_NAME}, and importing this name finds nothing, or finds another object.",
    "Define it once, under its own name, at the top level of a file that can be imported.",
)
MODULE = Fault(
    "module",
    "stored-value",
    "A module cannot be pickled, and one is kept on an object that is sent, often as its config.",
    "Keep the values that are needed instead, or import the module where it is used.",
)
VIEW = Fault(
    "dict-view",
    "stored-value",
    "What keys(), values() and items() return is a live view of the dict, not data.",
    "Store a list of it.",
)
GENERATOR = Fault(
    "generator",
    "stored-value",
    "A generator is a paused function, which cannot be moved to another process.",
    "Store a list of its items, or make the generator where it is iterated.",
)
GETATTR = Fault(
    "getattr",
    "stored-value",
    "Pickle looks for its hooks on the object, even before any attribute is restored, "
    "and this __getattr__ recurses or raises the wrong error.",
    "Have __getattr__ raise AttributeError for dunder names and for the attribute that it reads.",
)
LMDB = Fault(
    "lmdb",
    "lazy-handle",
    "An lmdb environment, transaction or cursor belongs to the process that opened it.",
    _OPEN_LATE,
)
LMDB_TWICE = Fault(
    "lmdb-open-twice",
    "lazy-handle",
    "From version 2, lmdb allows a process one handle for each database, "
    "and one inherited through fork counts.",
    "Share one environment for each path and process.",
)
H5PY = Fault(
    "h5py",
    "lazy-handle",
    "An h5py file, group or dataset belongs to the process that opened it.",
    _OPEN_LATE,
)
FILE = Fault(
    "open-file",
    "lazy-handle",
    "An open file belongs to the process that opened it, and a ZipFile or an .npz holds one.",
    _OPEN_LATE,
)
SQLITE = Fault(
    "sqlite",
    "lazy-handle",
    "A sqlite connection or cursor belongs to the process that opened it.",
    _OPEN_LATE,
)
LOCK = Fault(
    "lock",
    "lazy-handle",
    "A thread's lock or local storage belongs to one process; "
    "a ZipFile, a queue.Queue, a log handler and an old h5py file each hold one.",
    "Make it on first use in each process, or leave it out in __getstate__.",
)
WEAKREF = Fault(
    "weakref",
    "state-dict",
    "A weak reference cannot be pickled, and an EMA, an optimizer with a scheduler "
    "or a model with hooks may hold some.",
    "Save the object's state_dict(). If it goes to a worker, hold a plain reference.",
)
SHARED = Fault(
    "shared-primitive",
    None,
    "A lock, queue or value of multiprocessing can reach a process only as it starts, "
    "and a pool cannot be sent at all.",
    "Pass it in the pool's initargs, use a Manager's, or leave it out in __getstate__.",
)
GRAPH = Fault(
    "autograd-graph",
    None,
    "Autograd does not reach across processes.",
    "Keep `tensor.detach()` instead, or compute it under `torch.no_grad()`.",
)
OTHER_OBJECT = Fault(
    "unpicklable-object",
    None,
    "Pickle has no way to copy an object of this type.",
    "Leave it out in its holder's __getstate__, and make it again on first use.",
)
TOO_DEEP = Fault(
    "too-deep",
    None,
    "The objects are nested more deeply than pickle can recurse.",
    "Store the structure flat, or build it in the worker.",
)
TOO_LARGE = Fault(
    "too-large",
    "spawn-hazard",
    "What is sent is too large for the pipe or the pickle protocol; a memory map is copied whole.",
    "Keep paths instead of the data, and load it on first use in each process.",
)
UNGUARDED = Fault(
    "missing-guard",
    "main-guard",
    "Under spawn each worker imports the script again, so its top level runs once more there.",
    'Put the work under `if __name__ == "__main__":`, and leave outside what workers need.',
)
MISSING_GLOBAL = Fault(
    "missing-global",
    "spawn-hazard",
    "A spawned worker imports the file afresh, "
    "so it lacks whatever the parent assigned under the guard or in a function.",
    "Assign it at the top level, or hand the value over as an argument or an attribute.",
)
MISSING_DEFINITION = Fault(
    "missing-definition",
    "spawn-hazard",
    f"{_BY_NAME}, and the process that loads it has no such name: it is defined under the guard, "
    "in a notebook cell or in another script.",
    "Define it at the top level of a file that can be imported.",
)
MISSING_MODULE = Fault(
    "missing-module",
    "spawn-hazard",
    f"{_BY_NAME}, and the process that loads it cannot import the module, "
    "as happens to a file that was loaded by its path.",
    "Import that file by a name that sys.path leads to.",
)
UNPICKLING = Fault(
    "unpickling",
    None,
    "The object was pickled, but the code that rebuilds it raised an error.",
    "Check that __setstate__ or __reduce__, or an exception's __init__, takes what was saved.",
)
START_METHOD = Fault(
    "start-method",
    "spawn-hazard",
    "Windows has no fork, and it is not safe on macOS.",
    "Leave the start method to the platform, or choose spawn.",
)
WEIGHTS_ONLY = Fault(
    "weights-only",
    "state-dict",
    "Since torch 2.6, torch.load takes only tensors and plain data unless told otherwise, "
    "and this file holds a whole object.",
    "Save and load a state_dict. Pass weights_only=False only for a file that you trust.",
)
CUT_SHORT = Fault(
    "ran-out-of-input",
    None,
    "That is a consequence: the parent failed while pickling and closed the pipe.",
    "Find the parent's traceback, just above or below this one, or run `fixit-pickle verify`.",
)
WORKER_GONE = Fault(
    "broken-pipe",
    None,
    "That is a consequence: the worker died as it started, most often for want of a main guard.",
    "Find the worker's traceback, just above or below this one, or run `fixit-pickle verify`.",
)
EMPTY_FILE = Fault(
    "truncated-file",
    None,
    "The file is empty or incomplete, which is what a save leaves when it fails partway.",
    "Look for an earlier error in the run that wrote the file, and write it again.",
)
STALE_STATE = Fault(
    "stale-state",
    "spawn-hazard",
    "A forked worker inherits what the parent changed in globals, modules and classes; "
    "a spawned one sees them as importing leaves them.",
    "Keep the value on the dataset, or pass it to the worker as an argument.",
)

# Python has named a type with and without its module, depending on the version.
_BY_TYPE = {
    r"module": MODULE,
    r"o?dict_(keys|values|items)": VIEW,
    r"generator": GENERATOR,
    r"(lmdb\.\w+\.)?(Environment|Transaction|Cursor|_Database)": LMDB,
    r"h5py\b.*": H5PY,
    r"(_?io\.)?(TextIOWrapper|Buffered(Reader|Writer|Random)|FileIO)|(mmap\.)?mmap": FILE,
    r"(sqlite3\.)?Connection|sqlite3\.\w+": SQLITE,
    r"(_?thread\.)?(lock|RLock|_local)": LOCK,
    r"weakref(\..*)?|weak(callable)?proxy|ReferenceType": WEAKREF,
    r"multiprocessing\..*": SHARED,
}


def fault_of_type(name: str) -> Fault:
    return next((f for kinds, f in _BY_TYPE.items() if re.fullmatch(kinds, name)), OTHER_OBJECT)


def fault_of_name(qualified: str) -> Fault:
    """For a function or a class that pickle could not find by this name."""
    if qualified.startswith(("WeakValueDictionary.", "WeakKeyDictionary.", "WeakSet.")):
        return WEAKREF
    if qualified.endswith("<lambda>"):
        return LAMBDA
    return LOCAL_OBJECT if "<locals>" in qualified else NOT_IMPORTABLE
