"""Read the tracked files that a sparse checkout leaves out, from git's objects."""

import contextlib
import io
import os
import sys
from pathlib import Path

from .embedded import SHELL_ENDINGS
from .git import GitError, git
from .limits import MAX_UNREAD_BYTES
from .walk import SUFFIXES
from .worktree import git_folder, top_of

# A partial clone would otherwise fetch the objects that it lacks.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}


def outside_checkout(root: Path) -> dict[str, bytes | None]:
    """Path -> bytes, or None if git lacks them or they are too many. Raises GitError."""
    home = (top := top_of(root)) and git_folder(top)
    if not home or not os.path.exists(home / "info/sparse-checkout"):
        return {}
    patterns = [f":(top)*{ending}" for ending in (*SUFFIXES, *SHELL_ENDINGS)]
    env = _OFFLINE | {"GIT_LITERAL_PATHSPECS": "0"}
    names = {}
    for row in git(root, "ls-files", "-zt", "--stage", "--", *patterns, env=env).split("\0"):
        facts, _, path = row.partition("\t")
        if facts.startswith("S 100") and not os.path.lexists(root / path):
            names[path] = facts.split()[2]

    def ask(option: str, wanted: list[str]) -> bytes:
        said = git(root, "cat-file", option, stdin="".join(f"{n}\n" for n in wanted), env=env)
        return said.encode(sys.getfilesystemencoding(), "surrogateescape")

    blobs = {}
    with contextlib.suppress(GitError):
        rows = map(bytes.split, ask("--batch-check", list(names.values())).splitlines())
        sizes = {row[0].decode(): int(row[2]) for row in rows if row[1] == b"blob"}
        room = MAX_UNREAD_BYTES
        wanted = [n for n in sorted(sizes, key=sizes.__getitem__) if (room := room - sizes[n]) >= 0]
        stream = io.BytesIO(ask("--batch", wanted))
        for name in wanted:
            stream.readline()
            blobs[name] = stream.read(sizes[name] + 1)[: sizes[name]]
    return {path: blobs.get(name) for path, name in names.items()}
