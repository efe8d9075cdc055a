"""What is known of one library call, and the shorthands in which the table is written."""

from enum import Enum
from typing import NamedTuple

from .boundaries import Boundary, Callback, Condition, Kind, Pickler, Slot
from .handles import Handle


class Keeps(Enum):
    """Which of its arguments a call's result holds, so that they are pickled with it."""

    NOTHING = "none"
    # The presumption, where nothing is known.
    FUNCTIONS = "functions, and what holds one"
    ARGUMENTS = "all"


class Makes(Enum):
    """What exists in order to go to a loader."""

    DATASET = "a dataset"
    # Each worker may repeat all of it.
    STREAM = "a stream of samples"
    TRANSFORM = "a transform"


class LibraryCall(NamedTuple):
    keeps: Keeps = Keeps.FUNCTIONS
    # Keywords that it uses up.
    drops: tuple[str, ...] = ()
    # For a method: its result holds what its object held.
    keeps_receiver: bool = False
    makes: Makes | None = None
    # The class whose methods the result has, if the call is not that class.
    returns: str = ""
    # With this argument, it counts as that other call.
    variant: tuple[Slot, str] | None = None
    boundary: Boundary | None = None
    # It iterates the loaders that a model or a data module makes.
    runs_loaders: bool = False
    # Its result can't be pickled.
    handle: Handle | None = None


Table = dict[str, LibraryCall]

UNKNOWN_CALL = LibraryCall()
FORGETS = LibraryCall(Keeps.NOTHING)
KEEPS = LibraryCall(Keeps.ARGUMENTS)
DATASET = KEEPS._replace(makes=Makes.DATASET)
STREAM = KEEPS._replace(makes=Makes.STREAM)
TRANSFORM = KEEPS._replace(makes=Makes.TRANSFORM)


def each(prefix: str, names: str, call: LibraryCall) -> Table:
    return {prefix + name: call for name in names.split()}


def keywords(names: str) -> tuple[Slot, ...]:
    return tuple(Slot(None, name) for name in names.split())


def crossing(boundary: Boundary, *only_if: Condition, keeps: Keeps = Keeps.NOTHING) -> LibraryCall:
    return LibraryCall(keeps, boundary=boundary._replace(only_if=only_if))


def loader(dataset: Slot | None, *functions: Slot) -> Boundary:
    """Without a dataset, that is out of sight."""
    callbacks = tuple(Callback(function, leading=1) for function in functions)
    return Boundary(Kind.LOADER, (dataset or Slot(None, None), *functions), callbacks=callbacks)


def plain_loader(workers: int | None, collate: int | None, init: int | None) -> LibraryCall:
    boundary = loader(
        Slot(0, "dataset"), Slot(collate, "collate_fn"), Slot(init, "worker_init_fn")
    )._replace(workers=Slot(workers, "num_workers"))
    return LibraryCall(Keeps.ARGUMENTS, boundary=boundary)


def runs(callback: Callback, starts: bool = False, pickler: Pickler = Pickler.PICKLE) -> Boundary:
    """It calls a function in another process."""
    slots = tuple(slot for slot in (callback.function, callback.args, callback.kwargs) if slot)
    return Boundary(
        Kind.PROCESS, slots, callback.forwards_rest, (callback,), starts, pickler=pickler
    )


def mapping(function: str | None, items: str | None = None) -> Callback:
    return Callback(Slot(0, function), Slot(1, items, each=True))


def zipping(function: str, pickler: Pickler = Pickler.PICKLE) -> LibraryCall:
    """`map(function, *iterables)`, in processes that it starts."""
    boundary = runs(mapping(function), True, pickler)
    others = tuple(Slot(position, None, each=True) for position in range(2, 6))
    return crossing(boundary._replace(sends=boundary.sends + others))


def pickles(position: int, keyword: str, is_each: bool = False) -> LibraryCall:
    """Even under fork."""
    return crossing(Boundary(Kind.PICKLE, (Slot(position, keyword, is_each),)))
