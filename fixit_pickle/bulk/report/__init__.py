"""report.json and index.html, written one entry at a time."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...errors import Refusal
from ..entry import Entry
from ..files import replacing
from .page import GENERATOR, page
from .totals import Totals

VERSION = 1
_JSON_START = re.compile(r'^\s*\{\s*"version":\s*(\d+),\s*"repos":')
_MARKS = {"report.json": _JSON_START.pattern, "index.html": GENERATOR}


def check_report_folder(folder: Path) -> None:
    """A report replaces an earlier one, and nothing else."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK):
        raise Refusal(f"cannot write a report in {folder}: {nearest} is not a writable folder")
    match = _JSON_START.match(_start_of(folder / "report.json"))
    if any(_start_of(folder / name) and not _is_ours(folder / name) for name in _MARKS):
        raise Refusal(
            f"{folder} holds a report.json or an index.html that this tool did not write; "
            "choose another folder with --report"
        )
    if match and int(match[1]) > VERSION:
        raise Refusal(
            f"{folder} holds a report of version {match[1]}, from a newer fixit-pickle; "
            "choose another folder with --report"
        )


def report_files(folder: Path) -> list[Path]:
    return [file for name in _MARKS if os.path.isfile(file := folder / name) and _is_ours(file)]


def _is_ours(file: Path) -> bool:
    return bool(re.search(_MARKS[file.name], _start_of(file)))


def _start_of(file: Path) -> str:
    try:
        with file.open(encoding="utf-8", errors="replace") as stream:
            return stream.read(1000)
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise Refusal(f"{file} cannot be replaced: {error.strerror}") from error


def write_report(folder: Path, entries: Iterable[Entry]) -> Totals:
    """Goes through the entries several times."""
    totals = Totals.of(entries)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    for name, parts in (("report.json", _json(entries)), ("index.html", page(totals, entries))):
        with replacing(folder / name) as file:
            file.writelines(part.encode(errors="replace") for part in parts)
    return totals


def _json(entries: Iterable[Entry]) -> Iterator[str]:
    yield f'{{"version": {VERSION}, "repos": ['
    for index, entry in enumerate(entries):
        yield f"{',' if index else ''}\n{entry.to_json()}"
    yield "\n]}\n"
