"""A traceback as people paste it: any encoding, any platform, with anything around it."""

import html
import io
import re
from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import BinaryIO, NamedTuple

from ..source.decoding import decode_text

# Enough for torch's longest message, and for the frames that lead to an error.
_MAX_MESSAGE = 4000
_MAX_CONTEXT = 20_000
# Of a long log, so much is read at each end.
MAX_MEGABYTES = 5
_MAX_ERRORS = 1000


def _wrappable(words: str) -> str:
    """A pattern for them, wherever a console has broken the line."""
    return r"\s*".join(map(re.escape, words.replace(" ", "")))


_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\xa0", "''\"\" ")
# Markdown quotes, the ranks of torchrun, and the boxes of rich and of exception groups.
_MARGIN = re.compile(r"^(?:> ?|\[(?:rank|default)\d+\]: ?| *+[|\u2502] )++", re.MULTILINE)
# The start of a long error type, in a narrow console.
_BROKEN_TYPE = re.compile(r"^([\w.]{1,80}+) *+\n(?=[\w.\n]{0,80}+:)", re.MULTILINE)
_FILE, _LINE, _IN = map(_wrappable, ['File "', '", line', ", in"])
_FRAMES = re.compile(
    rf'{_FILE}(?P<path>[^"]{{1,600}}){_LINE}\s*(?P<line>\d(?:\s*\d){{0,8}}(?=\s*,)|\d{{1,9}})'
    rf"(?:\s*{_IN} *(?P<function>\s*<[\w\n]+>?|\w*))?"
    # IPython since 8, and rich.
    r"|^(?:File )?(?P<path2>[^\n]{1,500}?\.py):(?P<line2>\d{1,9}),? in (?P<function2>[\w<>.]+)"
    # Older IPython marks the line with an arrow.
    r"|^(?P<path3>[^\n]{1,500}?\.py) in (?P<function3>[\w<>]+).*\n(?:.*\n){0,8}?"
    r"-+> *(?P<line3>\d{1,9})",
    re.MULTILINE,
)
_ERRORS = re.compile(r"(?P<type>(?:[A-Z]\w{0,60})?(?:Error|Exception)):")
_HEADER = re.compile(_wrappable("Traceback (most recent call last)"))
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
    # From the type on. This and the context are unwrapped.
    message: str
    # The text that leads up to it. Another process's lines may be mixed in.
    context: str
    frames: list[Frame]


def read_ends(stream: BinaryIO) -> tuple[bytes, bool]:
    """The start and the end of a log, and whether anything between them was left out."""
    blocks = iter(lambda: stream.read(10**6), b"")
    start = b"".join(islice(blocks, MAX_MEGABYTES))
    end = deque(blocks, MAX_MEGABYTES + 2)
    is_cut = len(end) == end.maxlen
    return start + b"".join(end), is_cut


def decode(data: bytes) -> str:
    # The NULs are those of UTF-16 that PowerShell appended to a log in UTF-8.
    text = decode_text(data).replace("\0", "")
    text = _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    if re.search(r"&(lt|quot|#39|#x27);", text):
        text = html.unescape(text)
    return _BROKEN_TYPE.sub(r"\1", _MARGIN.sub("", text.translate(_QUOTES)))


def unwrapped(text: str) -> str:
    """The text as one line, for `loose` patterns: a line may have ended in mid-word."""
    lines = (line.strip() or " " for line in io.StringIO(text))
    return re.sub(r"\s+", " ", "".join(lines))


@cache
def loose(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Each space in the pattern may be missing, as it is where a console broke the line."""
    return re.compile(pattern.replace(" ", " ?"), flags)


def frames_in(text: str) -> list[Frame]:
    frames = []
    for found in _FRAMES.finditer(text):
        path, line, function = (
            found[name] or found[f"{name}2"] or found[f"{name}3"] or ""
            for name in ("path", "line", "function")
        )
        path = re.sub(r"[\\/]+", "/", unwrapped(path).strip())
        # Markdown takes <module> for a tag and drops it, and its `>` may have passed for a quote.
        function = re.sub(r"^$|^<module$", "<module>", unwrapped(function).strip())
        frames.append(Frame(path, int("".join(line.split())), function.rpartition(".")[2]))
    return frames


def errors_in(text: str) -> Iterator[Raised]:
    errors = _ERRORS.finditer(text)
    found = [*islice(errors, _MAX_ERRORS), *deque(errors, _MAX_ERRORS)]
    for index, error in enumerate(found):
        following = found[index + 1].start() if index + 1 < len(found) else len(text)
        message = text[error.start("type") : min(following, error.end() + _MAX_MESSAGE)]
        context = text[max(0, error.start() - _MAX_CONTEXT) : error.start()]
        # Interleaved tracebacks begin together, so go back to the first header since an error.
        previous = found[index - 1].end() - error.start() + len(context) if index else 0
        headers = [header.start() for header in _HEADER.finditer(context)] or [0]
        context = context[next((at for at in headers if at >= previous), headers[-1]) :]
        message = _HEADER.split(message, maxsplit=1)[0]
        yield Raised(error["type"], unwrapped(message), unwrapped(context), frames_in(context))
