"""Running git unattended."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .failure import Failure

# These would turn git towards the repository from which the user started the tool.
_REPOSITORY_VARIABLES = """
    GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_NAMESPACE
    GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_SHALLOW_FILE GIT_GRAFT_FILE GIT_PREFIX GIT_CONFIG
""".split()
_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "GIT_OPTIONAL_LOCKS": "0",
}
_MAX_ERROR_LINES = 6


def environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    return kept | _UNATTENDED


def git(folder: Path, *args: str, settings: Sequence[str] = (), stdin: str = "") -> str:
    """Raises Failure, in git's own words."""
    done = subprocess.run(
        ["git", *settings, *args],
        cwd=folder,
        env=environment(),
        input=stdin.encode(errors="surrogateescape"),
        capture_output=True,
    )
    if done.returncode:
        lines = map(str.strip, done.stderr.decode(errors="replace").splitlines())
        said = [line for line in lines if line and not line.startswith("hint:")]
        raise Failure(f"git {args[0]} failed: {' '.join(said[:_MAX_ERROR_LINES])}")
    return done.stdout.decode(errors="surrogateescape").removesuffix("\n")
