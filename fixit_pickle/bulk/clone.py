"""Shallow clones. One is changed only in a scratch folder, and moved into place when whole."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..source.git import git
from .failure import Failure
from .files import remove_tree
from .remote import Base

_FINGERPRINT = ".git/fixit-pickle-fingerprint"
# Files hold exactly the committed bytes, and no filter runs, that of LFS included.
_ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding\n"
_CONFIG = """\
[core]
\tautocrlf = false
\tfsmonitor = false
\thooksPath = .git/no-hooks
\tlongpaths = true
\tsparseCheckout = false
[gc]
\tauto = 0
[maintenance]
\tauto = false
[submodule]
\trecurse = false
"""


@contextlib.contextmanager
def temporary_clone(scratch: Path, earlier: Path | None = None) -> Iterator[Path]:
    """An empty repository, or the `earlier` one, which saves downloading it again."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    clone = folder / "clone"
    try:
        if earlier and earlier.exists():
            _require_untouched(earlier)
            earlier.rename(clone)
            # Left if a run was killed while it fetched the review branch.
            (clone / ".git/shallow.lock").unlink(missing_ok=True)
        else:
            _create(clone)
        yield clone
    finally:
        remove_tree(folder)


def _create(clone: Path, *options: str) -> None:
    clone.mkdir()
    git(clone, "init", "-q", "--template=", *options)
    (clone / ".git/info").mkdir(exist_ok=True)
    (clone / ".git/info/attributes").write_text(_ATTRIBUTES)
    with (clone / ".git/config").open("a") as config:
        config.write(_CONFIG)


def adopt_hash_of(clone: Path, base: Base) -> None:
    """A repository cannot fetch from one that uses another hash function."""
    if len(base.commit) == 64 and git(clone, "rev-parse", "--show-object-format") != "sha256":
        remove_tree(clone)
        _create(clone, "--object-format=sha256")


def check_out(clone: Path, commit: str) -> None:
    git(clone, "checkout", "-q", "--force", "--detach", commit)


def switch_to(clone: Path, branch: str, commit: str) -> None:
    git(clone, "checkout", "-q", "--force", "-B", branch, commit)


def describe_origin(clone: Path, url: str, base: Base) -> None:
    """For whoever reviews in the clone."""
    git(clone, "config", "remote.origin.url", url)
    if base.branch:
        git(clone, "update-ref", f"refs/heads/{base.branch}", base.commit)


def put_in_place(clone: Path, place: Path) -> None:
    (clone / _FINGERPRINT).write_text(_fingerprint(clone))
    clone.rename(place)


def _require_untouched(clone: Path) -> None:
    """People review in these clones, and may edit or commit there."""
    recorded = clone / _FINGERPRINT
    if not os.path.isfile(recorded) or recorded.read_text().strip() != _fingerprint(clone):
        raise Failure(
            f"{clone} holds edits, files or commits that this tool did not make; "
            "move that folder away, or delete it, and run again"
        )


def _fingerprint(clone: Path) -> str:
    status = git(clone, "status", "--porcelain", "-z", "--untracked-files=all", "--ignored")
    changes = [line for line in status.split("\0") if line and "__pycache__/" not in line]
    # Every commit within reach: looking at another is no change, but making or stashing one is.
    commits = git(clone, "rev-list", "--exclude=refs/remotes/*", "--all").split()
    text = "\n".join([*changes, *sorted(commits)])
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
