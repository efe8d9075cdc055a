"""A patch that `git apply` takes."""

import difflib
import io
import re
from collections.abc import Iterator, Mapping

_HUNK_START = re.compile(rb"(?<=[-+])\d+")
# difflib may slide a change along equal lines, and needs context beyond where it ends up.
_MARGIN = 1000


def unified_diff(
    before: Mapping[str, bytes], after: Mapping[str, bytes], prefix: str = ""
) -> bytes:
    """git takes paths from the top of the work tree, and `prefix` leads from there to these."""
    return b"".join(
        line
        for path in sorted(after)
        for line in _file_diff(prefix + path, before.get(path), after[path])
    )


def _file_diff(path: str, old: bytes | None, new: bytes) -> Iterator[bytes]:
    if old == new:
        return
    a, b = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield b"diff --git %s %s\n" % (a, b)
    end = b"\t\n" if " " in path else b"\n"
    yield b"new file mode 100644\n--- /dev/null\n" if old is None else b"--- " + a + end
    yield b"+++ " + b + end
    # Like git, and unlike bytes.splitlines, break lines at \n alone.
    for line in _hunks(list(io.BytesIO(old or b"")), list(io.BytesIO(new))):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    # difflib is quadratic on repeated lines, as in a long table: keep the unchanged ends from it.
    head = _spare_lines(old, new)
    tail = _spare_lines(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    for line in list(difflib.diff_bytes(difflib.unified_diff, old, new))[2:]:
        if line.startswith(b"@@"):
            line = _HUNK_START.sub(lambda start: b"%d" % (int(start[0]) + head), line)
        yield line


def _spare_lines(old: list[bytes], new: list[bytes]) -> int:
    """How many lines at the start are the same, and far from any change."""
    pairs = enumerate(zip(old, new, strict=False))
    same = next((number for number, (a, b) in pairs if a != b), min(len(old), len(new)))
    return max(same - _MARGIN, 0)


def _quoted(path: str) -> bytes:
    raw = path.encode(errors="surrogateescape")
    plain = [bytes([c]) if 32 <= c < 127 and c not in b'"\\' else b"\\%03o" % c for c in raw]
    return raw if len(b"".join(plain)) == len(raw) else b'"' + b"".join(plain) + b'"'
