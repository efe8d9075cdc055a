"""From a source file's bytes to its text, and back."""

import codecs
import re
import tokenize
from collections import defaultdict, deque

from .causes import Unreadable

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_HEAD_BYTES = 4096
_ASCII_ONLY = bytes(range(128)) + b"?" * 128


def split_lines(text: str) -> list[str]:
    """Split as Python's tokenizer does; str.splitlines also breaks at form feeds."""
    return _LINE.findall(text)


def decode(data: bytes) -> tuple[str, str]:
    """The text, and the encoding that the file declares."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Unreadable("it is UTF-16, which Python cannot run; save it as UTF-8")
    if (nul := data.find(b"\0")) >= 0:
        raise Unreadable(f"NUL byte on line {_line_at(data, nul)}; Python cannot run it either")
    try:
        encoding = _declared_encoding(data)
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        where = f"on line {_line_at(error.object, error.start)}"
        if not encoding.startswith("utf-8"):
            raise Unreadable(
                f"the text {where} is not {encoding}, its declared encoding"
            ) from error
        raise Unreadable(
            f"undeclared encoding: the text {where} is not UTF-8; "
            "convert the file, or begin it with a line such as `# coding: gbk`"
        ) from error
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise Unreadable(f"its coding line is not valid ({error})") from error


def encode(text: str, encoding: str, old_text: str, old_data: bytes) -> bytes:
    """Lines that were in the old text keep their bytes."""
    if old_text.encode(encoding) == old_data:
        data = text.encode(encoding)
    else:
        # cp932 and big5 spell some characters in two ways.
        spellings: dict[str, deque[bytes]] = defaultdict(deque)
        for line, spelling in zip(split_lines(old_text), old_data.splitlines(True), strict=False):
            spellings[line].append(spelling)
        data = b"".join(
            spellings[line].popleft() if spellings[line] else line.encode(encoding)
            for line in split_lines(text)
        )
    # An edit above the coding line would change how Python reads all the rest.
    if data.decode(_declared_encoding(data)) != text:
        raise UnicodeError("the text would not survive being written")
    return data


def _declared_encoding(data: bytes) -> str:
    # Unlike Python's importer, tokenize trips over a lone CR, or non-UTF-8 text in these lines.
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    head = mark + data[len(mark) : _HEAD_BYTES].translate(_ASCII_ONLY)
    return tokenize.detect_encoding(iter(head.splitlines(keepends=True)).__next__)[0]


def _line_at(data: bytes, offset: int) -> int:
    return len(data[: offset + 1].splitlines())
