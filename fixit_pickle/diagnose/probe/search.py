"""Every unpicklable object below some roots. Pickle itself stops at the first."""

import collections
import copyreg
import functools
import gc
import itertools
import time
import types
from typing import Any, Callable, Deque, Dict, Iterable, Iterator, List, Optional, Tuple

from .trial import Trial

# How a holder has a value. The key is a name, an index or a dict's key.
ROOT, ATTRIBUTE, ITEM, MEMBER, STATE = "root", "attribute", "item", "member", "state"
# value, holder, how, key. Plain tuples, as there may be millions.
Node = Tuple[Any, Any, str, Any]
Edge = Tuple[str, Any, Any]
Found = Callable[[Node, Any, Exception], None]

_ATOMS = frozenset({type(None), bool, int, float, str, bytes, bytearray})
_CHUNK = 2048
# Failed chunks of one container after which trying more of them is taken to be in vain.
_MAX_FAILED_CHUNKS = 8
_MAX_SECONDS = 30
_CONSTRUCTORS = [getattr(copyreg, n) for n in ("__newobj__", "__newobj_ex__", "_reconstructor")]


class Search:
    """Breadth first, so each path is the shortest. It follows `__reduce__` and `__getstate__`."""

    def __init__(self, trial: Trial, found: Found) -> None:
        self._trial = trial
        self._found = found
        # Holding the values keeps their ids from being used again.
        self._seen: Dict[int, Any] = {}
        self._errors: Dict[int, Tuple[Any, Exception]] = {}
        self._by_name: Dict[int, Tuple[Any, Optional[Exception]]] = {}

    def run(self, roots: Iterable[Tuple[str, Any]]) -> bool:
        """Whether it got to the end in time."""
        queue: Deque[Node] = collections.deque((v, None, ROOT, name) for name, v in roots)
        deadline = time.monotonic() + _MAX_SECONDS
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            while queue and time.monotonic() < deadline:
                node = queue.popleft()
                identity = id(node[0])
                if identity not in self._seen:
                    self._seen[identity] = node[0]
                    for how, key, value in self._parts(node[0]):
                        if type(value) not in _ATOMS:
                            queue.append((value, node, how, key))
                if identity in self._errors:
                    self._found(node, *self._errors[identity])
        finally:
            if was_collecting:
                gc.enable()
        return not queue

    def _parts(self, value: Any) -> Iterable[Edge]:
        kind = type(value)
        if kind in _ATOMS:
            return ()
        if kind is list or kind is tuple:
            return self._items(value)
        if kind is dict:
            return self._entries(list(value.items()))
        if kind is set or kind is frozenset:
            return ((MEMBER, "{...}", item) for _, item in self._doubtful(list(value)))
        if kind is types.FunctionType or issubclass(kind, type):
            self._check_name(value, value)
            return ()
        try:
            return self._reduced_parts(value, self._trial.reduce(value))
        except Exception as error:
            self._errors[id(value)] = (value, error.with_traceback(None))
            return ()

    def _check_name(self, value: Any, named: Any) -> None:
        """`named` is pickled by its name: the value itself, or its class."""
        if id(named) not in self._by_name:
            self._by_name[id(named)] = (named, self._trial.error_of(named))
        error = self._by_name[id(named)][1]
        if error:
            self._errors[id(value)] = (named, error)

    def _reduced_parts(self, value: Any, reduced: Any) -> List[Edge]:
        if isinstance(reduced, str):
            self._check_name(value, value)
            return []
        if type(value) is functools.partial:
            return [
                (ATTRIBUTE, name, getattr(value, name)) for name in ("func", "args", "keywords")
            ]
        if type(value) is types.MethodType:
            return [(ATTRIBUTE, "__self__", value.__self__)]
        maker, args = reduced[:2]
        state, items, entries = (*reduced[2:], None, None, None)[:3]
        if maker in _CONSTRUCTORS:
            maker, args = args[0], args[1:]
        self._check_name(value, maker)
        parts = list(self._arguments(value, args)) if args else []
        if state is not None:
            parts += _state_parts(state)
        if items is not None:
            parts += self._items(list(items))
        if entries is not None:
            parts += self._entries(list(entries))
        return parts

    def _arguments(self, value: Any, args: Tuple[Any, ...]) -> Iterable[Edge]:
        if isinstance(value, collections.defaultdict):
            return [(ATTRIBUTE, "default_factory", value.default_factory)]
        if isinstance(value, tuple):
            fields = getattr(type(value), "_fields", None)
            return zip(itertools.repeat(ATTRIBUTE), fields, value) if fields else self._items(value)
        names = {id(v): name for name, v in getattr(value, "__dict__", {}).items()}
        return [
            (ATTRIBUTE, names[id(arg)], arg)
            if id(arg) in names
            else (STATE, f".__reduce__()[1][{index}]", arg)
            for index, arg in enumerate(args)
        ]

    def _items(self, items: Any) -> Iterator[Edge]:
        return ((ITEM, index, item) for index, item in self._doubtful(items))

    def _entries(self, entries: List[Tuple[Any, Any]]) -> Iterator[Edge]:
        for _, (key, item) in self._doubtful(entries):
            yield MEMBER, ".keys()", key
            yield ITEM, key, item

    def _doubtful(self, items: Any) -> Iterable[Tuple[int, Any]]:
        return enumerate(items) if len(items) <= _CHUNK else self._failing_chunks(items)

    def _failing_chunks(self, items: Any) -> Iterator[Tuple[int, Any]]:
        """The C pickler clears most of a long container far faster than this walk could."""
        failures = 0
        for start in range(0, len(items), _CHUNK):
            chunk = items[start : start + _CHUNK]
            if failures >= _MAX_FAILED_CHUNKS or self._trial.error_of(chunk):
                failures += 1
                yield from enumerate(chunk, start)


def _state_parts(state: Any) -> List[Edge]:
    # With __slots__, the state is a pair of mappings.
    halves = state if type(state) is tuple and len(state) == 2 else (state,)
    if all(half is None or type(half) is dict for half in halves):
        return [(ATTRIBUTE, name, v) for half in halves if half for name, v in half.items()]
    return [(STATE, ".__getstate__()", state)]
