"""Shallow clones. Each is made in a scratch folder, and moved into place when whole.

People review in the finished ones, and may edit or commit there at any moment.
"""

import contextlib
import hashlib
import os
import shutil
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
    """An empty repository, or a copy of the `earlier` one, which saves downloading it again."""
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        clone = Path(folder, "clone")
        if earlier and _is_reusable(earlier):
            clone.mkdir(0o700)
            locks = shutil.ignore_patterns("*.lock")
            shutil.copytree(earlier / ".git", clone / ".git", symlinks=True, ignore=locks)
        else:
            _create(clone)
        yield clone


def _create(clone: Path, *options: str) -> None:
    clone.mkdir(0o700)
    git(clone, "init", "-q", "--template=", *options)
    (clone / ".git/info").mkdir(exist_ok=True)
    (clone / ".git/info/attributes").write_text(_ATTRIBUTES)
    with (clone / ".git/config").open("a") as config:
        config.write(_CONFIG)


def adopt_hash_of(clone: Path, base: Base) -> None:
    """A repository cannot fetch from one that uses another hash function."""
    wanted = "sha256" if len(base.commit) == 64 else "sha1"
    if git(clone, "rev-parse", "--show-object-format") != wanted:
        remove_tree(clone)
        _create(clone, f"--object-format={wanted}")


def describe_origin(clone: Path, url: str, base: Base) -> None:
    """For whoever reviews in the clone."""
    git(clone, "config", "remote.origin.url", url)
    if base.branch:
        git(clone, "update-ref", f"refs/heads/{base.branch}", base.commit)


def put_in_place(clone: Path, place: Path) -> None:
    (clone / _FINGERPRINT).write_text(_fingerprint(clone))
    if place.exists():
        if _state(place) == _state(clone):
            # Left if a run was killed while it fetched the review branch.
            (place / ".git/shallow.lock").unlink(missing_ok=True)
            return
        # Moved before it is looked at, so that no save comes between the look and the removal.
        aside = place.rename(place.with_suffix(".old"))
        try:
            _require_untouched(aside, place)
        except BaseException:
            aside.rename(place)
            raise
        aside.rename(clone.with_name("replaced"))
    clone.rename(place)


def _state(clone: Path) -> list[object]:
    files = [(clone / ".git" / name).read_bytes() for name in ("HEAD", "config")]
    return [*files, git(clone, "for-each-ref")]


def _is_reusable(place: Path) -> bool:
    """Whether a clone is there. First puts back one that a killed run had moved aside."""
    if (aside := place.with_suffix(".old")).exists():
        aside.rename(place)
    if place.exists():
        _require_untouched(place, place)
    return place.exists()


def _require_untouched(clone: Path, place: Path) -> None:
    recorded = clone / _FINGERPRINT
    if not os.path.isfile(recorded) or recorded.read_text().strip() != _fingerprint(clone):
        raise Failure(
            f"{place} holds edits, files or commits that this tool did not make; "
            "move that folder away, or delete it, and run again"
        )


def _fingerprint(clone: Path) -> str:
    status = git(clone, "status", "--porcelain", "-z", "--untracked-files=all", "--ignored")
    changes = [line for line in status.split("\0") if line and "__pycache__/" not in line]
    # Every commit within reach: looking at another is no change, but making or stashing one is.
    commits = git(clone, "rev-list", "--exclude=refs/remotes/*", "--all").split()
    text = "\n".join([*changes, *sorted(commits)])
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
