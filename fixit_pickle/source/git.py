"""Running git: one command line, one environment and one wording for its errors."""

import functools
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..errors import Refusal

# Hooks and file monitors may be the repository's own code.
_RUN_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=")
# These would turn git towards another repository, or change what a path means.
_DROPPED_VARIABLES = """
    GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_NAMESPACE
    GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_SHALLOW_FILE GIT_GRAFT_FILE GIT_PREFIX GIT_CONFIG
    GIT_GLOB_PATHSPECS GIT_NOGLOB_PATHSPECS GIT_ICASE_PATHSPECS
""".split()
_SET_VARIABLES = {
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "GIT_OPTIONAL_LOCKS": "0",
}
_MAX_ERROR_LINES = 6
OLDEST_GIT = (2, 25)
NO_REPO = (f"--git-dir={os.devnull}",)


class GitError(Refusal):
    """git failed, or is not installed."""


def executable() -> str | None:
    """Never a `git` of the current folder, which Windows would try first."""
    name = "git.exe" if os.name == "nt" else "git"
    files = (os.path.join(folder, name) for folder in os.get_exec_path() if os.path.isabs(folder))
    return next((file for file in files if os.path.isfile(file) and os.access(file, os.X_OK)), None)


def environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _DROPPED_VARIABLES}
    return kept | _SET_VARIABLES


def git(
    folder: Path,
    *args: str,
    settings: Sequence[str] = (),
    stdin: str | bytes = b"",
    env: Mapping[str, str] | None = None,
    may_say_no: bool = False,
    shielded: bool = False,
) -> str:
    """What git prints. `settings` go before the subcommand. With `may_say_no`, exit 1 is fine.

    If `shielded`, git is out of the reach of Ctrl-C, and cannot use the terminal.
    """
    # `check` needs neither outside a repository.
    import subprocess
    import tempfile

    if not (program := executable()):
        raise GitError("git is not installed, or not on PATH")
    command = [program, *_RUN_NO_HOOKS, *settings, *args]
    variables = {**environment(), **(env or {})}
    # A file, not a pipe: git reads all of its input even if we are killed.
    with tempfile.TemporaryFile() if stdin else open(os.devnull, "r+b") as source:
        source.write(as_bytes(stdin) if isinstance(stdin, str) else stdin)
        source.seek(0)
        if args[0] == "commit-tree":
            # GitPython makes the commits. It takes longer to import than a small `check` runs.
            os.environ.setdefault("GIT_PYTHON_GIT_EXECUTABLE", program)
            from git import Git

            status, out, err = Git(folder).execute(
                command,
                istream=source,
                env=variables,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
            )
        else:
            done = subprocess.run(
                command,
                cwd=folder,
                env=variables,
                stdin=source,
                capture_output=True,
                start_new_session=shielded,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0) if shielded else 0,
            )
            status, out, err = done.returncode, done.stdout, done.stderr.decode(errors="replace")
    if status and not (may_say_no and status == 1):
        said = [line for line in map(str.strip, err.splitlines()) if line and line[:5] != "hint:"]
        cause = " ".join(said[:_MAX_ERROR_LINES]) or f"exit status {status}"
        raise GitError(f"git {args[0]} failed: {cause}")
    return out.decode(sys.getfilesystemencoding(), "surrogateescape").removesuffix("\n")


def require_git(way_out: str = "") -> None:
    """`way_out` completes the message with what can be done without git."""
    if not (program := executable()):
        raise GitError(f"git is not installed, or not on PATH; install it{way_out}")
    if (version := _version_of(program)) and version < OLDEST_GIT:
        found, oldest = (".".join(map(str, each)) for each in (version, OLDEST_GIT))
        raise GitError(f"{program} is git {found}; install git {oldest} or later{way_out}")


@functools.cache
def _version_of(program: str) -> tuple[int, ...] | None:
    found = re.search(r"(\d+)\.(\d+)", git(Path(program).parent, "version"))
    return tuple(map(int, found.groups())) if found else None


def as_bytes(printed: str) -> bytes:
    """Undoes the decoding of `git`. On Windows, os.fsencode does not, unless it was UTF-8."""
    return printed.encode(sys.getfilesystemencoding(), "surrogateescape")


def require_branch_name(branch: str) -> None:
    ref = f"refs/heads/{branch}"
    normal = git(Path(), "check-ref-format", "--normalize", ref, settings=NO_REPO, may_say_no=True)
    if normal != ref or branch in ("HEAD", "@") or branch.startswith("-"):
        raise Refusal(f"{branch!r} is not a valid branch name; choose another with --branch")


def has_identity(folder: Path, settings: Sequence[str] = ()) -> bool:
    """Whether the user has said who commits. Left to itself, git makes up an address."""
    strict = () if os.environ.get("EMAIL") else ("-c", "user.useConfigOnly=true")
    try:
        for role in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"):
            git(folder, "var", role, settings=(*settings, *strict))
    except GitError:
        return False
    return True
