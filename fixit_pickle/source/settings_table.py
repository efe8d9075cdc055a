"""Find `[tool.fixit-pickle]` in a folder, and refuse what was meant to be that table."""

import contextlib
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from ..errors import Refusal
from .causes import Unreadable
from .decoding import decode_text
from .limits import MAX_SETTINGS_BYTES, MAX_SETTINGS_DOTS, read_bytes

_PLACE = ("tool", "fixit-pickle")
_HEADER = "[tool.fixit-pickle]"
_MOVE = f"move the settings to {_HEADER} in pyproject.toml, the only place that is read"
_SHARED_FILES = ("setup.cfg", "tox.ini", "pyproject.toml.txt")
_OWN_FILES = tuple(
    f"{dot}fixit{dash}pickle.{suffix}"
    for dot in ("", ".")
    for dash in "-_"
    for suffix in ("toml", "cfg", "ini")
)
SETTINGS_FILES = frozenset(["pyproject.toml", *_SHARED_FILES, *_OWN_FILES])

_Tables = Iterator[tuple[tuple[str, ...], dict[str, Any]]]


def table_in(folder: Path, keys: Collection[str], is_nested: bool = False) -> dict[str, Any] | None:
    """`keys` are the names of the settings, by which a misplaced table is told from a mention."""
    for name in _OWN_FILES:
        if os.path.isfile(folder / name):
            raise Refusal(f"{folder / name}: {_MOVE}")
    for name in _SHARED_FILES:
        with contextlib.suppress(Unreadable):
            if any(_is_ours(*section, keys) for section in _sections(_text_of(folder / name))):
                raise Refusal(f"{folder / name}: {_MOVE}")
    file, text = folder / "pyproject.toml", ""
    try:
        if not os.path.isfile(file):
            return None
        text = _text_of(file)
        data = _parse(text)
    except Unreadable as error:
        # Further down lie templates and test data, which are often broken on purpose.
        if is_nested and text and "fixit" not in text.replace("\0", "").lower():
            return None
        raise Refusal(f"{file}: {error}") from error
    for place, table in _tables(data):
        if place[:2] != _PLACE and _is_ours(place, table, keys):
            raise Refusal(f"{file}: rename [{'.'.join(map(_quoted, place))}] to {_HEADER}")
    tools = data.get("tool", {})
    if isinstance(tools, list):
        raise Refusal(f"{file}: `tool` must be a table, as in {_HEADER}")
    ours = tools.get(_PLACE[1]) if isinstance(tools, dict) else None
    if not isinstance(ours, dict | None):
        raise Refusal(f"{file}: write the settings as one table, {_HEADER}")
    return ours


def _text_of(file: Path) -> str:
    return decode_text(read_bytes(file, MAX_SETTINGS_BYTES))


def _parse(text: str) -> dict[str, Any]:
    import tomllib

    if text.count(".") > MAX_SETTINGS_DOTS:
        raise Unreadable(f"over the limit of {MAX_SETTINGS_DOTS:,} dots")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; part of it is UTF-16, as PowerShell's `>>` writes" if "\0" in text else ""
        raise Unreadable(f"it is not valid TOML: {error}{hint}") from error


def _tables(data: dict[str, Any]) -> _Tables:
    pending: list[tuple[tuple[str, ...], object]] = [((), data)]
    while pending:
        place, value = pending.pop()
        if isinstance(value, list):
            pending += ((place, item) for item in value)
        elif isinstance(value, dict) and len(place) < 10:
            yield place, value
            pending += (((*place, key), item) for key, item in value.items())


def _sections(text: str) -> _Tables:
    import configparser

    parser = configparser.ConfigParser(strict=False, allow_no_value=True, interpolation=None)
    # The file is another tool's. What was read around a faulty line is still there.
    with contextlib.suppress(configparser.Error, AttributeError):
        parser.read_string("[top]\n" + text.replace("\0", ""))
    for name in parser.sections():
        yield tuple(re.split("[.:]", name)), dict.fromkeys(parser.options(name))


def _is_ours(place: tuple[str, ...], table: dict[str, Any], keys: Collection[str]) -> bool:
    """A dependency or a task may have our name too, but lies deeper and has other keys."""
    from difflib import get_close_matches

    words = [re.sub(r"[\W_]", "", part[:100].lower()) for part in place]
    if "".join(words) in ("fixitpickle", "toolfixitpickle", "toolsfixitpickle"):
        return True
    names = [*words, *map(str.__add__, words, words[1:])]
    if not any(get_close_matches(n, ["fixitpickle", "picklefixit"], cutoff=0.8) for n in names):
        return False
    return any(get_close_matches(key.lower(), keys, cutoff=0.8) for key in [*table, *words])


def _quoted(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key) else repr(key)
