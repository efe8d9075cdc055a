"""The installed command, and real git."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from .trees import write_files

COMMAND = shutil.which("fixit-pickle", path=sysconfig.get_path("scripts")) or "fixit-pickle"
GIT_ENV = {
    # Git for Windows knows this name too, and may refuse `nul`.
    "GIT_CONFIG_GLOBAL": "/dev/null",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.com",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}
posix = pytest.mark.skipif(
    sys.platform == "win32", reason="needs POSIX links, modes, names, signals or shell scripts"
)
_START_METHOD_HOOK = str(Path(__file__).parent / "startmethod")


def _spawn_as_default():
    folders = filter(None, [os.environ.get("PYTHONPATH"), _START_METHOD_HOOK])
    return {"START_METHOD": "spawn", "PYTHONPATH": os.pathsep.join(folders)}


def tool(*args, cwd=None, env=None, input=None):
    """Never lets a traceback pass. In `env`, None removes a variable."""
    # `verify` chooses the start method itself.
    spawn = {} if "verify" in args else _spawn_as_default()
    chosen = {**os.environ, **GIT_ENV, **spawn, **(env or {})}
    merged = {name: value for name, value in chosen.items() if value is not None}
    done = subprocess.run(
        [COMMAND, *map(str, args)],
        cwd=cwd,
        env=merged,
        input=(input or "").encode(),
        capture_output=True,
        timeout=600,
    )
    done.stdout, done.stderr = (
        s.decode(errors="surrogateescape") for s in (done.stdout, done.stderr)
    )
    done.stderr = done.stderr.replace(os.linesep, "\n")
    # A patch has its files' own line ends.
    if not done.stdout.startswith("diff --git"):
        done.stdout = done.stdout.replace(os.linesep, "\n")
    assert os.path.join("fixit_pickle", "cli", "__init__.py") not in done.stderr, done.stderr
    return done


def require_git():
    if not shutil.which("git"):
        pytest.skip("needs git")


def git(repo, *args):
    require_git()
    done = subprocess.run(
        ["git", *map(str, args)], cwd=repo, env={**os.environ, **GIT_ENV}, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors="surrogateescape").strip()


def make_repo(root, files):
    write_files(root, files)
    git(root, "init", "-q", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-q", "-m", "Original")
    return root
