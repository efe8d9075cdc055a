"""A file that names one repository on each row: plain text, or saved from a spreadsheet."""

import csv
import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import Refusal
from ..source.decoding import decode_text
from .address import without_secrets

MAX_BYTES = 10_000_000
MAX_LINES = 100_000
_MAX_CELL = 4096
_MAX_LINES_IN_A_ROW = 100
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Left by joining files, by copying from a web page, and by DOS.
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u202a\u202c\u2060\x1a]")
_GARBLED = re.compile("[\0\ufffd]")
_QUOTED = re.compile(r"""(?:"(.*?)"|'(.*?)'|\u201c(.*?)\u201d)\s*(?:#.*)?""")
_NO_ROW = re.compile(r'\s*(#|"?sep=."?\W*$)', re.IGNORECASE)
_HEADER = re.compile(
    r"((repo|repository|repositorie|url|uri|path|link|source|remote|origin|clone|git|github|gitlab"
    r"|ssh|http|html|name|project|folder|directory|location|address)s?([\s_:()-]+)?){1,4}",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"^([/\\]|\S*[^\s\d][/\\]\S|\S+:[^\s\d])|://|\.git\b", re.IGNORECASE)

# The same value for all spellings of a repository, and None for a cell that names none.
Identify = Callable[[str], object]


class Listed(NamedTuple):
    place: str
    entry: str
    # Why the row cannot be used.
    fault: str | None


class _Row(NamedTuple):
    line: int
    # Both by column: the cells that are not empty, and the repositories that they name.
    cells: dict[int, str]
    named: dict[int, object]


def read_list(file: Path, identify: Identify, warn: Callable[[str], None]) -> Iterator[Listed]:
    """Quotes no cell from outside the column of repositories, since the others may hold secrets."""
    text, identify = _text_of(file), functools.cache(identify)
    lines = text.split("\n")
    tables = [list(_rows(lines, each, identify)) for each in ",;\t|" if each in text + ","]
    rows = max(tables, key=_fit)
    first = next((row for row in rows if row.named), None)
    if not first and _GARBLED.search(text):
        raise Refusal(f"{file} is not a list of repositories; save it as plain text in UTF-8")
    if not first and any(len(row.cells) > 1 for row in rows):
        raise Refusal(f"no column of {file} holds the URL of a repository, or a path that exists")
    column = _column_of(file, rows)
    header = first and _header_of(rows, column)
    has_addresses = any(_ADDRESS.search(row.cells[each]) for row in rows for each in row.named)
    for row in rows:
        place, entry = f"{file.name}, line {row.line}", row.cells.get(column, "")
        if len(row.cells) == 1 and (row.named or _ADDRESS.search(min(row.cells.values()))):
            (entry,) = row.cells.values()
        if header and row.cells == header.cells and (row != header or len(row.cells) > 1):
            continue
        if first and row.line < first.line and _is_title(row, entry, header, has_addresses):
            warn(f"{place} is taken for a title or a header: {without_secrets(entry)[:80]!r}")
        elif entry or row.named:
            yield Listed(place, entry, _fault_of(row, entry, identify))
        else:
            warn(f"{place} is left out: it has no repository in column {column + 1}")


def _fit(rows: list[_Row]) -> tuple[int, int]:
    """The right delimiter brings out the most repositories, and then the most cells."""
    return sum(bool(row.named) for row in rows), sum(len(row.cells) for row in rows)


def _text_of(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refusal(f"{file} cannot be read: {error.strerror}") from error
    if data.startswith(_WORKBOOKS):
        raise Refusal(f"{file} is an archive, or a workbook such as .xlsx; save the list as CSV")
    text = decode_text(data)
    text = _INVISIBLE.sub("", text).replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")
    if len(data) > MAX_BYTES or text.count("\n") >= MAX_LINES:
        limits = f"{MAX_BYTES // 10**6} MB and {MAX_LINES:,} lines"
        raise Refusal(f"{file} is over the limits for a list, {limits}; split it")
    return text


def _rows(lines: list[str], delimiter: str, identify: Identify) -> Iterator[_Row]:
    done = 0
    while done < len(lines):
        line, number = lines[done], done + 1
        following = (f"{each}\n" for each in lines[done : done + _MAX_LINES_IN_A_ROW])
        reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True, strict=True)
        done += 1
        if _NO_ROW.match(line):
            continue
        try:
            # A path, a password or a comment may hold the delimiter.
            values = [line] if identify(_unquoted(line)) else next(reader)
            done += max(reader.line_num - 1, 0)
        except csv.Error:
            # A quote that is never closed must not swallow the rows below it.
            values = line.split(delimiter)
        cells = {
            column: cell
            for column, value in enumerate(values)
            if value and (cell := _cell(value, identify))
        }
        if cells:
            named = {column: found for column, cell in cells.items() if (found := identify(cell))}
            yield _Row(number, cells, named)


def _cell(value: str, identify: Identify) -> str:
    bare, whole = _unquoted(value), value.strip()[: _MAX_CELL + 1]
    return whole if not identify(bare) and identify(whole) else bare


def _unquoted(text: str) -> str:
    text = text.strip()[: _MAX_CELL + 1]
    if quoted := _QUOTED.fullmatch(text):
        return "".join(quoted.groups("")).strip()
    return re.split(r"(?:^|\s)#", text)[0].strip()


def _column_of(file: Path, rows: list[_Row]) -> int:
    """The one with the most repositories. Another may spell the same ones in another way."""
    counts = Counter(column for row in rows for column in row.named)
    column = max(counts, key=counts.__getitem__, default=0)
    rivals = Counter(
        other for row in rows for other, each in row.named.items() if each != row.named.get(column)
    )
    for other, count in rivals.items():
        if count > 1 and count * 2 > counts[column]:
            raise Refusal(
                f"columns {min(column, other) + 1} and {max(column, other) + 1} of {file} "
                "both hold repositories or URLs; keep only the column to migrate"
            )
    return column


def _header_of(rows: list[_Row], column: int) -> _Row | None:
    for row in rows:
        if row.named:
            break
        if _HEADER.fullmatch(row.cells.get(column, "")):
            return row
    return None


def _is_title(row: _Row, entry: str, header: _Row | None, has_addresses: bool) -> bool:
    """For a row above the first repository. What may be a mistyped one is no title."""
    if header:
        return row.line <= header.line
    is_unlike = len(row.cells) > 1 and has_addresses
    return (is_unlike or " " in entry or not entry) and not _ADDRESS.search(entry)


def _fault_of(row: _Row, entry: str, identify: Identify) -> str | None:
    if len(entry) > _MAX_CELL:
        return f"is over {_MAX_CELL:,} characters long"
    if _GARBLED.search(entry):
        return "holds a NUL, or a byte that is not UTF-8; save the list as UTF-8"
    for column, each in row.named.items():
        if each != identify(entry):
            return f"column {column + 1} holds a repository or URL too; write one on each line"
    return None
