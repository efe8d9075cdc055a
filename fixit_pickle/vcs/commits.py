"""Build a plan's commits as git objects, without touching the index, the files or any ref."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from git import Git

from ..engine.commit import Commit
from ..errors import Refusal

_REGULAR_MODES = ("100644", "100755")


def build_commits(git: Git, commits: Sequence[Commit], base: str, prefix: str = "") -> str:
    """Returns the last one. `prefix` leads from the top of the work tree to the plan's root."""
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index")), "GIT_LITERAL_PATHSPECS": "1"}
        scratch = Path(folder, "scratch")

        def run(*args: str) -> str:
            return str(git.execute(["git", "-c", "core.splitIndex=false", *args], env=env))

        run("read-tree", base)
        signs = run("config", "--type=bool", "--default=false", "commit.gpgsign") == "true"
        tip = base
        for commit in commits:
            for name, data in commit.after.items():
                path = prefix + name
                entry = run("ls-files", "--stage", "--eol", "--", path).split()
                if not entry or entry[0] not in _REGULAR_MODES:
                    raise Refusal(f"{path} is not tracked by git; commit it first")
                scratch.write_bytes(data)
                # A file that was committed with CRLF must not be normalised now.
                filters = "--no-filters" if entry[3] in ("i/crlf", "i/mixed") else f"--path={path}"
                blob = run("hash-object", "-w", filters, str(scratch))
                run("update-index", "--cacheinfo", f"{entry[0]},{blob},{path}")
            scratch.write_text(commit.message, encoding="utf-8")
            tree = run("write-tree")
            tip = run("commit-tree", tree, "-p", tip, "-F", str(scratch), *["-S"] * signs)
    return tip
