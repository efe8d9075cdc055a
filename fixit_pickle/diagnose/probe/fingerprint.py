"""A batch as digests, so that `--compare` can say where two runs differ."""

import collections.abc
import itertools
import os
import re
import reprlib
import sys
from typing import Any, Dict, Iterator, List, Set, Tuple

from .channel import SETTINGS
from .places import Place

# The values after these share one digest.
_MAX_LEAVES = 256
_MAX_DEPTH = 50
_SHOWN = 6
# path, content, how it is shown
Leaf = Tuple[str, bytes, str]


def of(source: str, index: int, batch: object, frames: List[Place]) -> Dict[str, Any]:
    if not SETTINGS["compare"]:
        return {}
    import hashlib

    leaves = _leaves(batch, "", set())
    first = itertools.islice(leaves, _MAX_LEAVES)
    digests = [(path, hashlib.sha256(data).hexdigest(), shown) for path, data, shown in first]
    rest = hashlib.sha256()
    for path, data, _ in leaves:
        rest.update(_encoded(path) + data)
    digests.append(("[...]", rest.hexdigest(), "further values"))
    # The name of a process has its start method in it; its number does not.
    identity = sys.modules["multiprocessing"].current_process()._identity
    process = f"{os.environ.get('RANK', '')}{identity}"
    return {"key": [process, source, index], "leaves": digests, "frames": frames}


def _leaves(value: Any, path: str, above: Set[int]) -> Iterator[Leaf]:
    if id(value) in above or len(above) > _MAX_DEPTH:
        return
    try:
        parts = _parts(value)
        leaf = _leaf(value, path) if not parts else None
    except Exception:
        parts, leaf = [], (path, b"", type(value).__name__)
    if leaf:
        yield leaf
    for step, part in parts:
        yield from _leaves(part, path + step, above | {id(value)})


def _parts(value: Any) -> List[Tuple[str, Any]]:
    if isinstance(value, collections.abc.Mapping):
        return [(f"[{_text(key)}]", item) for key, item in value.items()]
    if isinstance(value, (list, tuple, collections.deque)):
        return [(f"[{index}]", item) for index, item in enumerate(value)]
    if hasattr(type(value), "tolist"):
        return [("", value.tolist())] if getattr(value, "dtype", None) == "O" else []
    if isinstance(value, (str, bytes, int, float, set, frozenset, type)) or _is_image(value):
        return []
    slots = [name for cls in type(value).__mro__ for name in getattr(cls, "__slots__", ())]
    names = sorted({*getattr(value, "__dict__", ()), *slots} - {"__dict__", "__weakref__"})
    return [(f".{name}", getattr(value, name, None)) for name in names]


def _leaf(value: Any, path: str) -> Leaf:
    if _is_image(value):
        return path, value.tobytes(), f"{type(value).__name__} of size {value.size}"
    if hasattr(type(value), "tolist") and getattr(value, "shape", None) is not None:
        return _array_leaf(value, path)
    if isinstance(value, (set, frozenset)):
        return path, _encoded(repr(sorted(map(_text, value)))), reprlib.repr(value)
    return path, _encoded(_text(value)), reprlib.repr(value)


def _array_leaf(array: Any, path: str) -> Leaf:
    if hasattr(array, "detach"):
        array = array.detach().cpu()
        array = array.to_dense() if array.is_sparse else array
    flat = array.reshape(-1)
    try:
        data = (flat.numpy() if hasattr(flat, "numpy") else flat).tobytes()
    except (TypeError, RuntimeError):
        data = _encoded(repr(flat.tolist()))  # numpy is missing, or lacks this dtype.
    kind = f"{array.dtype} {tuple(array.shape)}"
    values = ", ".join(map(repr, flat[:_SHOWN].tolist())) + (", ..." if len(flat) > _SHOWN else "")
    return path, _encoded(kind) + data, f"[{values}] ({kind})"


def _is_image(value: object) -> bool:
    return type(value).__module__.startswith("PIL.")


def _text(value: object) -> str:
    """Without what is bound to differ between runs."""
    if isinstance(value, (str, bytes)):
        return repr(value)
    return re.sub(r" at 0x\w+", "", repr(value)).replace("__mp_main__", "__main__")


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")
