"""From a file's bytes to its text, and back."""

import io
import json
import re
import tokenize
from collections import defaultdict, deque

from .causes import rejected

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
# Python lets a comment hold bytes that are not UTF-8. In the text they are private-use characters,
# since compile(), libcst and the console all reject the surrogates that usually stand for them.
_SURROGATE = re.compile("[\udc80-\udcff]")
_TO_STAND_INS = {0xDC00 + byte: 0x10FE00 + byte for byte in range(128, 256)}
_FROM_STAND_INS = {stand_in: surrogate for surrogate, stand_in in _TO_STAND_INS.items()}


def split_lines(text: str) -> list[str]:
    """Split as Python's tokenizer does; str.splitlines also breaks at form feeds."""
    return _LINE.findall(text)


def decode_text(data: bytes) -> str:
    """For what is not Python source: UTF-8, or what Notepad or PowerShell's `>` writes."""
    return data.decode(json.detect_encoding(data), "replace")


def decode(data: bytes) -> tuple[str, str]:
    """The text of Python source, and the encoding that it declares."""
    # Unlike Python's importer, tokenize trips over a lone CR, or non-UTF-8 text in these lines.
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace")
    try:
        encoding, _ = tokenize.detect_encoding(lambda: lines.readline().encode())
        text = data.decode(encoding, "surrogateescape")
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise rejected(str(error)) from error
    if not text.isascii() and _SURROGATE.search(text):
        text = text.translate(_TO_STAND_INS)
    return text, encoding


def encode(text: str, encoding: str, old_text: str, old_data: bytes) -> bytes:
    """Lines that were in the old text keep their bytes."""
    if old_text.encode(encoding) == old_data:
        data = text.encode(encoding)
    elif encoding.startswith("utf-8"):
        data = text.translate(_FROM_STAND_INS).encode(encoding, "surrogateescape")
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
    if decode(data)[0] != text:
        raise UnicodeError("the text would not survive being written")
    return data
