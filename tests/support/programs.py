"""Run a training program for real, under a chosen start method."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from .trees import findings, rewrite, temporary_tree, write_files

TIMEOUT_S = 240
START_METHOD_HOOK = Path(__file__).parent / "startmethod"


class ProgramFailed(AssertionError):
    pass


def run_python(command, cwd, method):
    """`command` is what follows `python`, after any NAME=value settings. Returns stdout."""
    words = shlex.split(command)
    env = dict(
        os.environ,
        START_METHOD=method,
        PYTHONPATH=str(START_METHOD_HOOK),
        PYTHONDONTWRITEBYTECODE="1",
        OMP_NUM_THREADS="1",
    )
    while "=" in words[0]:
        key, value = words.pop(0).split("=", 1)
        env[key] = value
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        # A group of its own, so that a hung pool dies with its parent.
        process = subprocess.Popen(
            [sys.executable, *words],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(TIMEOUT_S)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        code = process.wait()
        out.seek(0)
        err.seek(0)
        if code:
            raise ProgramFailed(f"{method}: {command}\n{err.read().decode(errors='replace')}")
        return out.read().decode()


def output_of(files, method, run=("train.py",), setup=(), original=None):
    """`setup` runs first, under fork and on the `original` files if those are given."""
    with temporary_tree(original or files) as root:
        for command in setup:
            run_python(command, root, "fork")
        write_files(root, files)
        return "".join(run_python(command, root, method) for command in run)


def assert_repaired(files, *rules, run=("train.py",), setup=(), **settings):
    """The rewritten program prints under spawn what the original did under fork."""
    expected = output_of(files, "fork", run, setup)
    assert expected.strip(), "the program prints nothing"
    after = rewrite(files, *rules, **settings)
    assert findings(after, *rules, **settings) == []
    assert output_of(after, "spawn", run, setup, original=files) == expected
    return after
