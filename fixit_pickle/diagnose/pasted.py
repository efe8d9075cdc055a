"""A traceback as people paste it: any encoding, any platform, with anything around it."""

import codecs
import html
import re
from collections.abc import Iterator
from typing import NamedTuple

# Enough for torch's longest message, and for the frames that lead to an error.
_MAX_MESSAGE = 4000
_MAX_CONTEXT = 20_000

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\xa0", "''\"\" ")
# Markdown quotes, the ranks of torchrun, and the boxes of rich and of exception groups.
_MARGIN = re.compile(r"^(?:> ?|\[(?:rank|default)\d+\]: ?| *[|\u2502] )+", re.MULTILINE)
_FRAMES = re.compile(
    r'File "(?P<path>[^"]{1,500})",\s+line\s+(?P<line>\d{1,9})(?:,\s+in\s+(?P<function>[\w<>]+))?'
    # IPython since 8, and rich.
    r"|^(?:File )?(?P<path2>[^\n]{1,500}?\.py):(?P<line2>\d{1,9}),? in (?P<function2>[\w<>.]+)"
    # Older IPython marks the line with an arrow.
    r"|^(?P<path3>[^\n]{1,500}?\.py) in (?P<function3>[\w<>]+).*\n(?:.*\n){0,8}?"
    r"-+> *(?P<line3>\d{1,9})",
    re.MULTILINE,
)
_ERRORS = re.compile(r"(?<![\w.])(?:\w{1,40}\.){0,6}(?P<type>\w{0,60}(?:Error|Exception)):")
_HEADER = "Traceback (most recent call last)"
_INSTALLED = re.compile(r"/(site|dist)-packages/", re.IGNORECASE)
_STANDARD = re.compile(
    r"/lib(64)?/python\d[\d.t]*/|/lib/(multiprocessing|concurrent|importlib)/"
    r"|/lib/(runpy|pickle|copy|copyreg|threading)\.py$",
    re.IGNORECASE,
)


class Frame(NamedTuple):
    # With forward slashes, whatever the platform.
    path: str
    line: int
    function: str

    @property
    def is_users(self) -> bool:
        is_library = _INSTALLED.search(self.path) or _STANDARD.search(self.path)
        return not is_library and not self.path.startswith("<")


class Raised(NamedTuple):
    type: str
    # From the type on.
    message: str
    # The text that leads up to it. Another process's lines may be mixed in.
    context: str


def decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    else:
        # UTF-16 that has lost its mark, or that PowerShell appended to a log in UTF-8.
        text = data.replace(b"\0", b"").decode("utf-8-sig", "replace")
    text = _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    if re.search(r"&(lt|quot|#39|#x27);", text):
        text = html.unescape(text)
    return _MARGIN.sub("", text.translate(_QUOTES))


def frames_in(text: str) -> list[Frame]:
    frames = []
    for found in _FRAMES.finditer(text):
        path, line, function = (
            found[name] or found[f"{name}2"] or found[f"{name}3"] or ""
            for name in ("path", "line", "function")
        )
        # A console may have wrapped the path.
        path = re.sub(r"[\\/]+", "/", path.replace("\n", "").strip())
        frames.append(Frame(path, int(line), function.rpartition(".")[2]))
    return frames


def errors_in(text: str) -> Iterator[Raised]:
    found = list(_ERRORS.finditer(text))
    for index, error in enumerate(found):
        following = found[index + 1].start() if index + 1 < len(found) else len(text)
        message = text[error.start("type") : min(following, error.end() + _MAX_MESSAGE)]
        context = text[max(0, error.start() - _MAX_CONTEXT) : error.start()]
        # Interleaved tracebacks begin together, so go back to the first header since an error.
        previous = found[index - 1].end() - error.start() + len(context) if index else 0
        begins = context.find(_HEADER, max(previous, 0))
        begins = begins if begins >= 0 else context.rfind(_HEADER)
        yield Raised(error["type"], message.partition(_HEADER)[0], context[max(begins, 0) :])
