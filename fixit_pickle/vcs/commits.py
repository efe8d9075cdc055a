"""Build a plan's commits as git objects, without touching the index, the files or any ref."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..engine.commit import Commit
from ..errors import Refusal
from ..source.git import git
from .repository import Entry, in_batches, index_info, listed

_REGULAR_MODES = ("100644", "100755")
_SETTINGS = ("core.splitIndex=false", "core.safecrlf=false", "i18n.commitEncoding=UTF-8")


def build_commits(top: Path, commits: Sequence[Commit], base: str, prefix: str = "") -> str:
    """Returns the last one. `prefix` leads from the top of the work tree to the plan's root."""
    options = [word for setting in _SETTINGS for word in ("-c", setting)]
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}

        def call(*args: str, stdin: bytes = b"") -> str:
            return git(top, *args, settings=options, stdin=stdin, env=env)

        call("read-tree", base)
        paths = {prefix + name for commit in commits for name in commit.after}
        tracked = {
            # --eol puts a column of its own before the path.
            rest.partition("\t")[2]: (words[0], rest.split()[0])
            for batch in in_batches(paths)
            for rest, words in listed(call("ls-files", "-z", "--stage", "--eol", "--", *batch))
        }
        for path in sorted(paths):
            if path not in tracked or tracked[path][0] not in _REGULAR_MODES:
                raise Refusal(f"{path} is not a regular file that git tracks; commit it first")
        signs = call("config", "--type=bool", "--default=false", "commit.gpgsign") == "true"
        tip = base
        for commit in commits:
            entries = {}
            for name, data in commit.after.items():
                path = prefix + name
                mode, line_ends = tracked[path]
                # A file that was committed with CRLF must not be normalised now.
                filters = "--no-filters" if line_ends in ("i/crlf", "i/mixed") else f"--path={path}"
                blob = call("hash-object", "-w", filters, "--stdin", stdin=data)
                entries[path] = Entry(mode, blob)
            call("update-index", "-z", "--index-info", stdin=index_info(entries))
            # In a partial clone, checking that every blob is there would download them all.
            tree = call("write-tree", "--missing-ok")
            message = commit.message.encode(errors="backslashreplace")
            tip = call("commit-tree", tree, "-p", tip, *["-S"] * signs, stdin=message)
    return tip
