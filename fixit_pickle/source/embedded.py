"""Find the Python inside a shell script, or inside a notebook's cell magic."""

import re
import shlex
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from .notebook import is_python_cell

SHELL_ENDINGS = tuple(".sh .bash .zsh .slurm .sbatch .pbs Makefile Dockerfile".split())
_PYTHON = r"(?:python[\d.]*+|\$[{(]?(?i:py\w{0,20}+|\w{1,20}_py\w{0,20}+)[})]?)[\"'}]{0,2}"
_OPTIONS = r"(?:(?:\s|\\\n)++(?:-[WX]\ ?\S++|-[abd-zA-Z]++(?<!c)\b)){0,9}(?:\s|\\\n)*+"
# Slow to compile, so that waits for the first shell script.
_COMMAND = rf"""(?sx){_PYTHON}{_OPTIONS}(?:-[a-zA-Z]{{0,5}}c|-?\ *<<<)(?:\s|\\\n)*+
        (?P<word>(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|[^\s;&|)'"\\])*+)
    | (?<!<)<<-?\ *+(?P<quote>['"\\]?)(?P<end>[^\W\d]\w*+)[^\n]*+\n
    | (?P<piped>\|\ *+"?{_PYTHON}(?:\ +-u?)*+\ *+(?:[\n;|)]|\Z))"""
_EXPANSION = re.compile(r"(?<!\\)\$(?:\{[^{}\n]*+\}|\([^()\n]*+\)|\w+|[@*])")
_STRING = re.compile(r"""(\b[rRfF]{1,2})?(['"])((?:\\.|(?!\2)[^\n\\])*+)\2""")
_WRITTEN = re.compile(r"(?:>|\btee\s)\s*['\"]?([^\s'\"<>]+\.py)\b")
_CELL_MAGIC = re.compile(r"\s*%%(\w*)(.*)\n?")
_SHELL_CELLS = ("", "bash", "sh", "shell", "sx", "system", "script")
_PROSE_CELLS = ("html", "HTML", "markdown", "latex", "svg", "javascript", "js", "sql")


class EmbeddedCode(NamedTuple):
    # None if it is put together when the script runs.
    code: str | None
    # The file that it is written to, if any.
    target: str = ""


def in_cell(cell: str) -> Iterator[EmbeddedCode]:
    magic = _CELL_MAGIC.match(cell)
    if not magic or is_python_cell(cell):
        yield from in_shell(cell)
        return
    name, body = magic[1], cell[magic.end() :]
    last = "".join(magic[2].split()[-1:]).strip("'\"")
    if name in ("writefile", "file"):
        yield from [EmbeddedCode(body, last)] if last.endswith(".py") else in_shell(body)
    elif name in _SHELL_CELLS and "python" not in magic[2]:
        yield from in_shell(body)
    elif name not in _PROSE_CELLS:
        yield EmbeddedCode(body)


def in_shell(script: str) -> Iterator[EmbeddedCode]:
    """`python -c` and here-documents. The code keeps the line numbers that it has in the script."""
    script, position = script.replace("\r\n", "\n"), 0
    while match := re.compile(_COMMAND).search(script, position):
        position = match.end()
        head = script[script.rfind("\n", 0, match.start()) + 1 : match.start()]
        if head.lstrip().startswith("#"):
            continue
        if match["piped"]:
            yield EmbeddedCode(None)
        elif match["end"]:
            # The command may begin on an earlier line.
            before = script[max(match.start() - 500, 0) : match.start()].replace("\\\n", " ")
            command = before.rpartition("\n")[2] + match[0]
            written = _WRITTEN.search(command)
            if written or re.search(_PYTHON, command):
                end = re.compile(rf"^[ \t]*{match['end']}$|\Z", re.M).search(script, position)
                assert end
                body = script[position : end.start()]
                code = _laid_out(body if match["quote"] else _expanded(body), script, position)
                yield EmbeddedCode(code, written[1] if written else "")
                position = end.end()
        else:
            yield EmbeddedCode(_laid_out(_unquoted(match["word"]), script, match.start("word")))


def _unquoted(word: str) -> str:
    pieces = re.findall(r"""'[^']*+'|"(?:\\.|[^"\\])*+"|(?:\\.|[^'"\\])++""", word, re.DOTALL)
    return "".join(shlex.split("".join(p if p[0] == "'" else _expanded(p) for p in pieces)))


def _expanded(text: str) -> str:
    """With a null for each value that the shell puts in."""
    return re.sub(r"\\([$`])|\\\n", r"\1", _EXPANSION.sub("\0", text))


def _laid_out(code: str, script: str, start: int) -> str | None:
    """A value from the shell becomes `input()`: `'$DIR/a.pt'` may be any path that ends so."""

    def formatted(string: re.Match[str]) -> str:
        prefix, quote, text = string.groups("")
        if "\0" not in text:
            return string[0]
        if "f" not in prefix.lower():
            prefix, text = f"f{prefix}", text.replace("{", "{{").replace("}", "}}")
        return prefix + quote + text.replace("\0", "{input()}") + quote

    if not code.strip("\0$ \n"):
        return None
    code = _STRING.sub(formatted, code).replace("\0", "input()") if "\0" in code else code
    return "\n" * script.count("\n", 0, start) + textwrap.dedent(code)
