"""Read a notebook's code cells as one Python module."""

import json
import re

from .causes import Unreadable, rejected
from .decoding import split_lines
from .file import Skipped, SourceFile, parse
from .limits import MAX_JSON_ITEMS, MAX_SOURCE_BYTES, check_size

_ESCAPE = re.compile(r"(\s*+)(?:([\w, ]++)=\s*)?[%!?]|\s*+[\w.]++\?{1,2}\s*$")
_MAX_TOLD_APART = 100
_TIMED_LINE = re.compile(r"^(\s*)%time\s+")
_PYTHON_CELL_MAGICS = ("%%time", "%%timeit", "%%capture", "%%prun")
_BARE_MAGIC = re.compile(r"(pip|conda|cd|ls|pwd|cat|mkdir|rm|cp|mv)\b")


def read_notebook(path: str, data: bytes) -> SourceFile:
    """A cell that does not parse cannot have run, so the others are read without it."""
    sources = _code_cells(data)
    if sum(len(source) for _, source in sources) > MAX_SOURCE_BYTES:
        raise Unreadable(f"its code is over the limit of {MAX_SOURCE_BYTES // 10**6} MB")
    check_size("\n".join(source for _, source in sources))
    lines: list[str] = []
    cells: list[tuple[int, int]] = []
    faults: list[tuple[str, str]] = []
    for number, source in sources:
        try:
            check_size(source)
            python = _as_python(source, number)
        except Unreadable as error:
            faults.append((str(error), source))
            continue
        lines += python
        cells += [(number, line) for line in range(1, len(python) + 1)]
    if faults and not lines:
        raise Unreadable(faults[0][0])
    notebook = SourceFile(path, data, "".join(lines), "utf-8", cells)
    if faults:
        which = "that cell" if len(faults) == 1 else f"{len(faults)} such cells"
        text = "\n".join(source for _, source in faults)
        notebook.left_out = Skipped(path, f"{faults[0][0]} (only {which} left out)", text)
    return notebook


def _code_cells(data: bytes) -> list[tuple[int, str]]:
    if data.startswith(b"version https://git-lfs"):
        raise Unreadable("a Git LFS pointer; fetch the notebook with `git lfs pull`")
    if sum(map(data.count, b",:[{")) > MAX_JSON_ITEMS:
        raise Unreadable(f"over the limit of {MAX_JSON_ITEMS:,} JSON items; clear its outputs")
    try:
        notebook = json.loads(data)
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        if not language.lower().startswith("python"):
            return []
        cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
        return [
            (number, "".join(cell.get("source") or cell.get("input") or ""))
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code"
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable(f"not a valid notebook ({error})") from error


def _as_python(source: str, number: int) -> list[str]:
    lines = [line.rstrip("\r\n") + "\n" for line in split_lines(source)]
    first = next((line for line in lines if line.strip()), "")
    if first.startswith("%%") and not first.startswith(_PYTHON_CELL_MAGICS):
        return []
    # IPython removes the first line's indent from the whole cell.
    indent = first[: len(first) - len(first.lstrip())]
    lines = [line.removeprefix(indent) for line in lines]
    # Telling magics apart, below, takes a parse for each.
    escapes = [index for index, line in enumerate(lines) if _ESCAPE.match(line)]
    for index in escapes[_MAX_TOLD_APART:]:
        _replace_magic(lines, index)
    # Only lines that Python rejects are magics: `% n` may also continue an expression.
    while error := _syntax_error("".join(lines)):
        index = min(error.lineno or 1, len(lines)) - 1
        if not _replace_magic(lines, index):
            raise rejected(error.msg, f"cell {number}, line {index + 1}")
    return lines


def _replace_magic(lines: list[str], index: int) -> bool:
    line = lines[index]
    if _TIMED_LINE.match(line):
        lines[index] = _TIMED_LINE.sub(r"\1", line)
        return True
    match = _ESCAPE.match(line)
    if not match and not _BARE_MAGIC.match(line):
        return False
    indent = line[: len(line) - len(line.lstrip())]
    lines[index] = f"{indent}{match[2]}= ...\n" if match and match[2] else f"{indent}pass\n"
    while line.rstrip().endswith("\\") and index + 1 < len(lines):
        index += 1
        line, lines[index] = lines[index], "\n"
    return True


def _syntax_error(text: str) -> SyntaxError | None:
    try:
        parse(text, "<cell>")
    except SyntaxError as error:
        return error
    return None
