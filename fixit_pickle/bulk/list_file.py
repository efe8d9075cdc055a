"""A text file that names one repository on each line."""

import codecs
import re
import sys
from pathlib import Path

from ..errors import Refusal

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Left by joining files, by copying from a web page, and by DOS.
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u202a\u202c\u2060\x1a]")
_QUOTED = re.compile(r"""(?:"(.*?)"|'(.*?)'|\u201c(.*?)\u201d)\s*(?:#.*)?""")


def read_list(file: Path) -> list[str]:
    try:
        text = _decode(file.read_bytes())
    except OSError as error:
        raise Refusal(f"{file} cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise Refusal(f"{file} is not a list of repositories in UTF-8: {error}") from error
    if "\0" in text:
        raise Refusal(f"{file} is not a list of repositories; save it as plain text in UTF-8")
    return [entry for line in _INVISIBLE.sub("", text).splitlines() if (entry := _entry(line))]


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding)
    try:
        return data.decode()
    except UnicodeDecodeError:
        # A stray byte in a comment is harmless. In a path, it stays the byte that was written.
        return data.decode("mbcs" if sys.platform == "win32" else "utf-8", "surrogateescape")


def _entry(line: str) -> str:
    if quoted := _QUOTED.fullmatch(line.strip()):
        return "".join(quoted.groups("")).strip()
    return re.split(r"(?:^|\s)#", line)[0].strip()
