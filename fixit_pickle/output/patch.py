"""A patch that `git apply` takes."""

import difflib
import io
from collections.abc import Iterator, Mapping


def unified_diff(
    before: Mapping[str, bytes], after: Mapping[str, bytes], prefix: str = ""
) -> bytes:
    """git takes paths from the top of the work tree, and `prefix` leads from there to these."""
    return b"".join(
        line
        for path in sorted(after)
        for line in _file_diff(prefix + path, before[path], after[path])
    )


def _file_diff(path: str, old: bytes, new: bytes) -> Iterator[bytes]:
    if old == new:
        return
    a, b = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield b"diff --git %s %s\n" % (a, b)
    end = b"\t\n" if " " in path else b"\n"
    yield b"--- " + a + end + b"+++ " + b + end
    # Like git, and unlike bytes.splitlines, break lines at \n alone.
    lines = difflib.diff_bytes(difflib.unified_diff, list(io.BytesIO(old)), list(io.BytesIO(new)))
    for line in list(lines)[2:]:
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(path: str) -> bytes:
    raw = path.encode(errors="surrogateescape")
    plain = [bytes([c]) if 32 <= c < 127 and c not in b'"\\' else b"\\%03o" % c for c in raw]
    return raw if len(b"".join(plain)) == len(raw) else b'"' + b"".join(plain) + b'"'
