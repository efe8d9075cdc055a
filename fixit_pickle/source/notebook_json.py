"""Change some cells' source in a notebook's JSON. All the rest keeps its bytes."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .causes import Unreadable
from .decoding import split_lines

_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Item(NamedTuple):
    value: Any
    start: int
    end: int


def with_cells(data: bytes, changed: Mapping[int, str], added: Mapping[int, list[str]]) -> bytes:
    """Cells count from 1. Those in `added` become new code cells above the one with that number."""
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "surrogatepass")
    fields = _fields(text, text.index("{"))
    if "cells" not in fields or not encoding.startswith("utf-8"):
        raise Unreadable("its format is too old; open and save it in Jupyter first")
    escapes = text.isascii() and bool(re.search(r"\\u(?!00[0-7])", text))
    cells = list(_items(text, fields["cells"].start))
    for number in sorted({*changed, *added}, reverse=True):
        cell = cells[number - 1]
        source = _fields(text, cell.start)["source"]
        if number in changed:
            code = _spelt_like(text, source, changed[number], escapes)
            text = text[: source.start] + code + text[source.end :]
        for new in reversed(added.get(number, ())):
            text = text[: cell.start] + _new_cell(text, cell, new, escapes) + text[cell.start :]
    return text.encode(encoding, "surrogatepass")


def _items(text: str, opening: int) -> Iterator[_Item]:
    """Of the list that opens there; of an object, its keys and values by turns."""
    end = opening + 1
    while text[start := end + _gap(text, end)] not in "]}":
        value, end = _DECODER.raw_decode(text, start)
        yield _Item(value, start, end)


def _gap(text: str, position: int) -> int:
    match = _BETWEEN.match(text, position)
    return len(match[0]) if match else 0


def _fields(text: str, opening: int) -> dict[str, _Item]:
    items = list(_items(text, opening))
    return {key.value: value for key, value in zip(items[::2], items[1::2], strict=True)}


def _spelt_like(text: str, old: _Item, source: str, escapes: bool) -> str:
    if isinstance(old.value, str):
        return json.dumps(source, ensure_ascii=escapes)
    items = list(_items(text, old.start))
    known = {item.value: text[item.start : item.end] for item in items}
    lines = [known.get(e) or json.dumps(e, ensure_ascii=escapes) for e in split_lines(source)]
    opening, closing = text[old.start : items[0].start], text[items[-1].end : old.end]
    separator = text[items[0].end : items[1].start] if items[1:] else f",{opening[1:]}"
    return opening + separator.join(lines) + closing


def _new_cell(text: str, following: _Item, source: str, escapes: bool) -> str:
    """With the separator that goes after it."""
    cell: dict[str, object] = {"cell_type": "code", "execution_count": None}
    if "id" in following.value:
        cell["id"] = hashlib.sha256(source.encode(errors="replace")).hexdigest()[:8]
    cell |= {"metadata": {}, "outputs": [], "source": split_lines(source)}
    before = text[: following.start]
    margin = before[len(before.rstrip()) :]
    inner = text[following.start + 1 :][: _gap(text, following.start + 1)]
    indent = inner.removeprefix(margin) if "\n" in margin else None
    return (
        json.dumps(cell, indent=indent, ensure_ascii=escapes).replace("\n", margin) + f",{margin}"
    )
