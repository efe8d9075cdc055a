"""Why a file does not parse, in words that lead to the cure."""

import re
import sys

_CONFLICT = re.compile(r"^<{7} .*?^>{7} ", re.MULTILINE | re.DOTALL)
_ASYNC_ARGUMENT = re.compile(r"[(,]\s*async\s*=|^\s*async\s*=")
_STRING_OR_COMMENT = re.compile(r"""#.*|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
# What is looked for in the code of the faulty line, once its strings are emptied.
_PYTHON_2 = {
    "print statement": r"(?:^|[:;])\s*print\s*(?:>>|[\w\"\[{-])",
    "exec statement": r"(?:^|[:;])\s*exec\s*[\w\"]",
    "`except E, name`": r"^\s*except\s+(?:[\w.]+|\(.*\))\s*,\s*[a-z_]\w*\s*:",
    "`raise E, message`": r"(?:^|[:;])\s*raise\s+[\w.]+\s*,",
    "long integer": r"(?<![\w.])(?:\d+|0[xX][\da-fA-F]+)[lL]\b",
    "octal number": r"(?<![\w.])0+[1-7][0-7]*(?![\w.])",
    "operator <>": r"<>",
    "backticks": r"=\s*`.+`|\(`.+`",
    "ur string": r"\b[uU][rR]\"",
    "tuple parameter": r"\blambda\s*\(|\bdef\s+\w+\s*\((?:[\w\s]+,)*\s*\(",
}
_GENERIC = r"^\s*(?:(?:async\s+)?def|class|type)\s+\w+\s*\["
# The newest come first: a file that needs 3.13 is not helped by 3.12.
_NEWER = (
    ((3, 14), "a t-string", r"(?<!\w)(?:[tT][rR]?|[rR][tT])\""),
    ((3, 14), "`except` without parentheses", r"^\s*except\*?\s+[\w.]+(?:\s*,\s*[\w.]+)+\s*:"),
    ((3, 13), "a type parameter's default", _GENERIC + r"[^\]=]*="),
    ((3, 12), "type parameters", _GENERIC),
    ((3, 12), "a `type` statement", r"^\s*type\s+\w+\s*="),
)
# A replacement field that holds the string's own quote or a backslash, or runs past its line.
_FREE_F_STRING = re.compile(
    r"""(?<!\w)(?:[fF][rR]?|[rR][fF])(['"])(?:(?!\1).)*\{(?:[^}]*(?:\1|\\).*\}|\s*$)"""
)
# Keeps the patterns quick on a file that is all one line.
_MAX_LINE = 1000


class Unreadable(Exception):
    """A file cannot be analysed; the message says why."""


def cause_of(error: SyntaxError, text: str, line: str, where: str) -> str:
    """`line` is the one that Python blames, and `where` reads like "on line 3"."""
    if "\n<<<<<<< " in f"\n{text}" and (conflict := _CONFLICT.search(text)):
        number = text.count("\n", 0, conflict.start()) + 1
        return f"merge conflict markers on line {number}; resolve the conflict"
    line = line[:_MAX_LINE]
    code = _STRING_OR_COMMENT.sub(lambda match: "" if match[0][0] == "#" else '""', line)
    if _ASYNC_ARGUMENT.search(code):
        return (
            f"`async=` {where} is a syntax error since Python 3.7; "
            "write `non_blocking=`, as in `cuda(non_blocking=True)`"
        )
    if sys.version_info < (3, 12) and _FREE_F_STRING.search(line):
        return _needs((3, 12), "the f-string", where)
    for name, pattern in _PYTHON_2.items():
        if re.search(pattern, code):
            return f"Python 2 {name} {where}"
    for version, name, pattern in _NEWER:
        if sys.version_info < version and re.search(pattern, code):
            return _needs(version, name, where)
    if "Missing parentheses in call to 'print'" in error.msg:
        return f"Python 2 print statement {where}"
    return f"syntax error {where}: {error.msg}"


def _needs(version: tuple[int, int], what: str, where: str) -> str:
    needed, running = (f"{major}.{minor}" for major, minor, *_ in (version, sys.version_info))
    return f"Python {running} cannot parse {what} {where}; run fixit-pickle on {needed} or newer"
