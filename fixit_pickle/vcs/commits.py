"""Build a plan's commits as git objects, without touching the index, the files or any ref."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..engine.commit import Commit
from ..errors import Refusal
from .repository import entries_in
from .scratch_index import ScratchIndex, scratch_index

_REGULAR_MODES = ("100644", "100755")
_WORD = re.compile(r"\w{4,}", re.ASCII)


def build_commits(top: Path, commits: Sequence[Commit], base: str, prefix: str = "") -> str:
    """Returns the last one. `prefix` leads from the top of the work tree to the plan's root."""
    with scratch_index(top, base) as index:
        paths = {prefix + name for commit in commits for name in commit.before}
        paths -= {prefix + name for commit in commits for name in commit.added}
        tracked = entries_in(index.run, paths)
        for path in sorted(paths):
            if path not in tracked or tracked[path].mode not in _REGULAR_MODES:
                raise Refusal(f"{path} is not a regular file that git tracks; commit it first")
        signs = index.run("config", "--type=bool", "--default=false", "commit.gpgsign") == "true"
        filtered, tip = index.filtered_sources(paths), base
        for commit in commits:
            index.add({prefix + name: data for name, data in commit.after.items()})
            for name, data in commit.after.items():
                if prefix + name in filtered:
                    _require_filter_works(index, tip, prefix + name, commit.before[name], data)
            # In a partial clone, checking that every blob is there would download them all.
            tree = index.run("write-tree", "--missing-ok")
            # A finding may quote any file of the project, and no filter sees a message.
            message = commit.message_without_source if filtered else commit.message
            arguments = (tree, "-p", tip, *["-S"] * signs)
            tip = index.run("commit-tree", *arguments, stdin=message.encode())
    return tip


def _require_filter_works(
    index: ScratchIndex, parent: str, path: str, before: bytes, after: bytes
) -> None:
    """A filter that looks for `^KEY =` misses that line once a rewrite has indented it."""
    old, new = (index.run("cat-file", "blob", f"{where}:{path}") for where in (parent, ":0"))
    was, now = (Counter(_WORD.findall(data.decode("latin-1"))) for data in (before, after))
    appeared = set(_WORD.findall(new)) - set(_WORD.findall(old))
    way_out = "rewrite in place with --no-commit, and see what `git diff` shows"
    if any(now[word] <= was[word] for word in appeared if word in was):
        raise Refusal(f"the git filter of {path} would let text through that it strips; {way_out}")
    if old == new:
        raise Refusal(f"the git filter of {path} keeps the rewrite out of the commit; {way_out}")
