"""A notebook's code cells as one Python module, and the way back."""

import json
import re
from difflib import SequenceMatcher

from .causes import Unreadable, rejected
from .decoding import split_lines
from .file import Skipped, SourceFile, parse
from .limits import MAX_JSON_ITEMS, MAX_SOURCE_BYTES, check_size
from .notebook_json import with_cells

# A statement of its own, so that no edit reaches from one cell into the next.
CELL_END = "pass  # end of cell\n"
# In edited text, this and a JSON string stand for a new cell above the current one.
NEW_CELL = "# new cell: "
_RUNS_ALONE = re.compile(r"(?i)colab\b|/kaggle/|/content/|^\s*%?cd\s|\bchdir\(", re.M)
_SETS_UP = re.compile(
    r"sys\.path\b|environ\b|putenv|dotenv|%(env|set_env|run|%writefile|%bash|%sh)\b|^\s*!|\b(pip|conda)\s"
)
_ESCAPE = re.compile(r"(\s*+)((?:[\w., ]|\[[^\]]*+\])++=\s*+)?[%!?]|\s*+[\w.]++\?{1,2}\s*$")
_MAX_TOLD_APART = 100
# These run the rest of their line, or of their cell, as Python.
_RUNS_CODE = re.compile(
    r"%%?(?:time|timeit|prun|lprun|mprun|memit|debug)\b"
    r"(?:[ \t]+(?:-[nrplsfTD][ \t]+\S+|--?[a-zA-Z][\w-]*))*+[ \t]*"
)
_CAPTURE = re.compile(r"%%capture\b(?:\s+--\S+)*+[ \t]*(\w*)")
_RUNS_FILE = re.compile(r"%(?:run|load)\s+(?:-\w+\s+)*+['\"]?([^\s'\"]+)")
_INTERPOLATED = re.compile(r"\{([^{}]+)\}|\$([^\W\d][\w.]*)")
_LEAVES_PYTHON = re.compile(r"\A\s*%%|^[^\n!]*!(?!=)", re.M)
_BARE_MAGIC = re.compile(r"(pip|conda|cd|ls|pwd|cat|mkdir|rm|cp|mv)\b")


class Notebook(SourceFile):
    def with_text(self, text: str) -> SourceFile:
        """Raises Unreadable if the cells can't be made to say just that."""
        sources = dict(_code_cells(_cells(self.data)))
        numbers = dict.fromkeys(number for number, _ in self.cells or ())
        changed, added = {}, {}
        pieces = (each.split(CELL_END)[:-1] for each in (self.text, text))
        for number, old, new in zip(numbers, *pieces, strict=True):
            if new != old:
                lines = split_lines(new)
                cells = [line for line in lines if line.startswith(NEW_CELL) and line not in old]
                added[number] = [json.loads(each.removeprefix(NEW_CELL)) for each in cells]
                lines = [line for line in lines if line not in cells]
                changed[number] = _edited(sources[number], split_lines(old), lines, number)
        return read_notebook(self.path, with_cells(self.data, changed, added))


def _edited(source: str, old: list[str], new: list[str], number: int) -> str:
    """The cell with the edits that were made to its Python. A line with a magic must stay."""
    written, lines = split_lines(source), []
    written[-1] += "\n" * (not written[-1].endswith(("\n", "\r")))
    for kind, first, last, start, end in SequenceMatcher(None, old, new, False).get_opcodes():
        if kind == "equal":
            lines += written[first:last]
        elif any(written[n].rstrip() != old[n].rstrip() for n in range(first, last)):
            raise Unreadable(f"the edit would change a magic, or the indent, in cell {number}")
        else:
            lines += new[start:end]
    text = "".join(lines).strip("\r\n")
    if source.lstrip().startswith("%%") and not text.lstrip().startswith("%%"):
        raise Unreadable(f"the edit would put code above the magic that opens cell {number}")
    return re.split(r"[^\r\n]", source)[0] + text + source[len(source.rstrip("\r\n")) :]


def read_file(path: str, data: bytes) -> SourceFile:
    return read_notebook(path, data) if path.endswith(".ipynb") else SourceFile.decode(path, data)


def read_notebook(path: str, data: bytes) -> SourceFile:
    """A cell that does not parse cannot have run, so the others are read without it."""
    every = _cells(data)
    sources = _code_cells(every)
    if sum(len(source) for _, source in sources) > MAX_SOURCE_BYTES:
        raise Unreadable(f"its code is over the limit of {MAX_SOURCE_BYTES // 10**6} MB")
    check_size("\n".join(source for _, source in sources))
    lines: list[str] = []
    cells: list[tuple[int, int]] = []
    faults: list[tuple[str, str]] = []
    set_up: list[int] = []
    for number, source in sources:
        try:
            check_size(source)
            python = _as_python(source, number)
        except Unreadable as error:
            faults.append((str(error), source))
            continue
        own = enumerate(split_lines(source), 1)
        set_up += (len(lines) + min(n, len(python)) for n, line in own if _SETS_UP.search(line))
        if python:
            lines += [*python, CELL_END]
            cells += [(number, min(n, len(python))) for n in range(1, len(python) + 2)]
    if faults and not lines:
        raise Unreadable(faults[0][0])
    notebook = Notebook(path, data, "".join(lines), "utf-8", cells)
    notebook.set_up_lines = set_up
    notebook.runs_alone = any(_RUNS_ALONE.search(source) for _, source in every)
    notebook.magic_cells = [source for _, source in sources if _LEAVES_PYTHON.search(source)]
    if faults:
        which = "that cell" if len(faults) == 1 else f"{len(faults)} such cells"
        text = "\n".join(source for _, source in faults)
        notebook.left_out = Skipped(path, f"{faults[0][0]} (only {which} left out)", text)
    return notebook


def is_python_cell(source: str) -> bool:
    """Whether the notebook's own process runs it as Python."""
    start = source.lstrip()
    return not start.startswith("%%") or bool(_RUNS_CODE.match(start) or _CAPTURE.match(start))


def _code_cells(cells: list[tuple[bool, str]]) -> list[tuple[int, str]]:
    return [(number, source) for number, (is_code, source) in enumerate(cells, 1) if is_code]


def _cells(data: bytes) -> list[tuple[bool, str]]:
    """Whether each is code, and its source."""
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
            (cell["cell_type"] == "code", "".join(cell.get("source") or cell.get("input") or ""))
            for cell in cells
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable(f"not a valid notebook ({error})") from error


def _as_python(source: str, number: int) -> list[str]:
    lines = [line.rstrip("\r\n") + "\n" for line in split_lines(source)]
    first = next((line for line in lines if line.strip()), "")
    if not is_python_cell(first):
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
    match = _ESCAPE.match(line)
    if not match and not _BARE_MAGIC.match(line):
        return False
    indent = line[: len(line) - len(line.lstrip())]
    target = (match and match[2]) or ""
    magic = line[len(indent + target) :]
    if (runs := _RUNS_CODE.match(magic)) and magic[runs.end() :].split("#")[0].strip():
        lines[index] = indent + target + magic[runs.end() :]
        return True
    lines[index] = f"{indent}{_stand_in(target, magic)}\n"
    while line.rstrip().endswith("\\") and index + 1 < len(lines):
        index += 1
        line, lines[index] = lines[index], "\n"
    return True


def _stand_in(target: str, magic: str) -> str:
    """A statement that uses and binds the names that a magic or a shell command does."""
    if not target and (file := _RUNS_FILE.match(magic)):
        module = re.sub(r"^[./]+|\.(py|ipynb)$", "", file[1]).replace("/", ".")
        imports = f"from {module} import *"
        return f"exec(open({file[1]!r}).read())" if _syntax_error(imports) else imports
    if (capture := _CAPTURE.match(magic)) and capture[1]:
        target = f"{capture[1]} = "
    texts = dict.fromkeys(f"str({a or b})" for a, b in _INTERPOLATED.findall(magic))
    used = ", ".join(text for text in texts if not _syntax_error(text))
    return f"{target}get_ipython().getoutput({used})" if target or used else "pass"


def _syntax_error(text: str) -> SyntaxError | None:
    try:
        parse(text, "<cell>")
    except SyntaxError as error:
        return error
    return None
