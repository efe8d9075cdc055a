"""Pickling for nothing: the standard pickler's verdict, without its cost or its side effects."""

import contextlib
import copyreg
import pickle
import sys
from typing import Any, Callable, Dict, Iterator, Optional

Reducer = Callable[[Any], Any]
_NOTHING = (tuple, ())


class Trial:
    def __init__(self, protocol: Optional[int], is_for_process: bool) -> None:
        if protocol is None:
            protocol = pickle.DEFAULT_PROTOCOL
        self.protocol = pickle.HIGHEST_PROTOCOL if protocol < 0 else protocol
        self._reducers = _reducers(is_for_process)
        self._pickler = self._new_pickler()

    def _new_pickler(self) -> pickle.Pickler:
        pickler = pickle.Pickler(_Sink(), self.protocol)
        pickler.dispatch_table = self._reducers
        return pickler

    def error_of(self, value: object) -> Optional[Exception]:
        """What has passed once is in the pickler's memo, and costs nothing again."""
        try:
            self._pickler.dump(value)
        except Exception as error:
            self._pickler = self._new_pickler()
            return error
        return None

    def reduce(self, value: object) -> Any:
        reducer = self._reducers.get(type(value))
        return reducer(value) if reducer else value.__reduce_ex__(self.protocol)


class _Sink:
    def write(self, data: object) -> None:
        pass


def _reducers(is_for_process: bool) -> Dict[type, Reducer]:
    table: Dict[type, Reducer] = dict(copyreg.dispatch_table)
    if is_for_process:
        table.update(sys.modules["multiprocessing.reduction"].ForkingPickler._extra_reducers)
    # The real reducers would copy every array, and move every tensor to shared memory.
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if numpy:
        table.update({numpy.ndarray: _reduce_array, numpy.memmap: _reduce_array})
    if torch:
        for storage in getattr(torch, "_storage_classes", ()):
            table[storage] = lambda _: _NOTHING
        for tensor in {torch.Tensor, torch.nn.Parameter} & table.keys():
            table[tensor] = _unless_leaf(table[tensor])
    return table


def _reduce_array(array: Any) -> Any:
    if array.dtype.hasobject:
        return list, (), None, iter(array.tolist() if array.ndim else [array.item()])
    return _NOTHING


def _unless_leaf(reducer: Reducer) -> Reducer:
    return lambda tensor: _NOTHING if tensor.is_leaf else reducer(tensor)


class _Spawning:
    """Queues and locks of multiprocessing are picklable only while a process is being started."""

    DupFd = int

    def duplicate_for_child(self, handle: int) -> int:
        return handle


@contextlib.contextmanager
def as_if_spawning() -> Iterator[None]:
    context = sys.modules["multiprocessing.context"]
    real = context.get_spawning_popen()
    context.set_spawning_popen(_Spawning())
    try:
        yield
    finally:
        context.set_spawning_popen(real)
