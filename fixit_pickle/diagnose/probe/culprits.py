"""What the search finds, as plain data: paths, types and places."""

import reprlib
import types
from typing import Any, Dict, Iterable, List, Optional, Tuple

from . import places
from .search import ATTRIBUTE, ITEM, ROOT, Node, Search
from .trial import Trial

# Of culprits that differ only in an index or a key, the rest are counted.
_MAX_ALIKE = 8
_MAX_STEPS = 24
_MAX_LINKS = 64
_PLUMBING = ("builtins", "functools", "collections", "multiprocessing", "concurrent")


def find(roots: Iterable[Tuple[str, Any]], trial: Trial) -> Dict[str, Any]:
    groups: Dict[object, List[Dict[str, Any]]] = {}

    def found(node: Node, culprit: Any, error: Exception) -> None:
        slot = _nearest_attribute(node)
        code = culprit.__code__ if type(culprit) is types.FunctionType else None
        shape = (type(node[0]), code, slot and (type(slot[1][0]), slot[3]))
        group = groups.setdefault(shape, [])
        if len(group) < _MAX_ALIKE:
            group.append(_describe(node, culprit, error))
        else:
            group[-1]["more"] += 1

    try:
        is_complete = Search(trial, found).run(roots)
    except Exception:
        # The objects run code of their own when looked at. Their error must not hide the first.
        is_complete = False
    culprits = [culprit for group in groups.values() for culprit in group]
    return {"culprits": culprits, "is_complete": is_complete}


def _describe(node: Node, culprit: Any, error: Exception) -> Dict[str, Any]:
    sent_as, path = _path(node)
    is_named = issubclass(type(culprit), (type, types.FunctionType, types.GeneratorType))
    is_module = issubclass(type(culprit), types.ModuleType)
    slot = _nearest_attribute(node)
    holder = type(slot[1][0]) if slot else None
    return {
        "path": path,
        "sent_as": sent_as,
        "type": type_name(type(node[0])),
        "name": culprit.__qualname__ if is_named else culprit.__name__ if is_module else None,
        "is_class": issubclass(type(culprit), type),
        "is_module": is_module,
        "has_getattr": any("__getattr__" in vars(base) for base in type(culprit).__mro__),
        "error": f"{type(error).__name__}: {error}",
        "defined": places.definition(culprit if is_named else type(culprit)),
        "assigned": places.attribute_store(holder, slot[3]) if holder and slot else None,
        "holder": places.definition(holder),
        "dotted_type": _dotted(type(node[0])),
        "links": [_link(each) for each in _chain(node)[1:][-_MAX_LINKS:]],
        "more": 0,
    }


def _link(node: Node) -> Dict[str, Any]:
    holder, is_attribute = type(node[1][0]), node[2] == ATTRIBUTE
    return {
        "holder": _dotted(holder),
        "step": _spell([node]),
        "attribute": str(node[3]) if is_attribute else None,
        "defined": places.definition(holder),
        "assigned": places.attribute_store(holder, node[3]) if is_attribute else None,
    }


def _dotted(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}".replace("__mp_main__", "__main__")


def type_name(cls: type) -> str:
    is_bare = cls.__module__ in ("builtins", "__main__", "__mp_main__")
    return cls.__qualname__ if is_bare else f"{cls.__module__}.{cls.__qualname__}"


def _is_plumbing(cls: type) -> bool:
    return str(cls.__module__).partition(".")[0] in _PLUMBING


def _nearest_attribute(node: Node) -> Optional[Node]:
    while node[2] != ROOT:
        if node[2] == ATTRIBUTE and not _is_plumbing(type(node[1][0])):
            return node
        node = node[1]
    return None


def _chain(node: Node) -> List[Node]:
    chain = [node]
    while chain[-1][1]:
        chain.append(chain[-1][1])
    return chain[::-1]


def _path(node: Node) -> Tuple[str, str]:
    """How the first real object was sent, such as `args[0]`, and the path from its class on."""
    chain = _chain(node)
    for index, each in enumerate(chain[:-1]):
        if not _is_plumbing(type(each[0])):
            return _spell(chain[: index + 1]), type(each[0]).__name__ + _spell(chain[index + 1 :])
    return _spell(chain[:1]), _spell(chain)


def _spell(chain: List[Node]) -> str:
    if len(chain) > _MAX_STEPS:
        return f"{_spell(chain[: _MAX_STEPS // 2])} ... {_spell(chain[-_MAX_STEPS // 2 :])}"
    return "".join(
        f".{key}" if how == ATTRIBUTE else f"[{reprlib.repr(key)}]" if how == ITEM else key
        for _, _, how, key in chain
    )
