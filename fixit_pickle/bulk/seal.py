"""Recognising a branch that this tool made, with no record but the branch itself.

The last commit carries a digest of its tree, its parent and its message. A parent's id covers
all history, so whoever adds, amends, reorders or rebases a commit breaks the seal.
"""

import hashlib
from pathlib import Path

from ..source.git import git

TRAILER = "Fixit-Pickle-Seal"


def sealed(clone: Path, tip: str) -> str:
    """A commit to take the place of `tip`."""
    tree, parent, message, is_signed = _parts(clone, tip)
    text = f"{message}\n{TRAILER}: {_digest(tree, parent, message)}\n"
    return git(clone, "commit-tree", tree, "-p", parent, *["-S"] * is_signed, stdin=text)


def is_sealed(clone: Path, tip: str) -> bool:
    tree, parent, text, _ = _parts(clone, tip)
    message, _, digest = text.rpartition(f"\n{TRAILER}: ")
    return digest == _digest(tree, parent, message)


def _parts(clone: Path, commit: str) -> tuple[str, str, str, bool]:
    # The raw object, because `git log` hides the parent of a shallow clone's first commit.
    head, _, message = git(clone, "cat-file", "commit", commit).partition("\n\n")
    fields = [line.partition(" ") for line in head.split("\n")]
    parents = " ".join(value for name, _, value in fields if name == "parent")
    is_signed = any(name.startswith("gpgsig") for name, _, _ in fields)
    return fields[0][2], parents, message.rstrip("\n"), is_signed


def _digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="surrogateescape")).hexdigest()[:24]
