"""Run a training program for real, under a chosen start method."""

import atexit
import contextlib
import functools
import json
import multiprocessing
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from fixit_pickle.process_tree import ProcessTree

from .trees import as_files, findings, rewrite, temporary_tree, write_files

TIMEOUT_S = 240
START_METHOD_HOOK = Path(__file__).parent / "startmethod"
HAS_FORK = "fork" in multiprocessing.get_all_start_methods()
START_METHODS = ("spawn", "forkserver", "fork") if HAS_FORK else ("spawn",)
THOROUGH = bool(os.environ.get("THOROUGH"))
# Forkserver sends what spawn does, so an ordinary run tries it on few programs.
USUAL_METHODS = tuple(each for each in START_METHODS if THOROUGH or each != "forkserver")


class ProgramFailed(AssertionError):
    pass


def run_python(command, cwd, method, warm=False, seed=None):
    """`command` is what follows `python`, after any NAME=value settings. Returns stdout.

    A `warm` run is forked from a process that has imported torch, which saves seconds. Only such
    a run takes a `seed`, for the generators of torch, numpy and random.
    """
    if method not in START_METHODS:
        pytest.skip(f"needs {method}")
    warm = warm and HAS_FORK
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
        # Only a new interpreter reads these.
        warm = warm and not key.startswith("PYTHON")
    with tempfile.NamedTemporaryFile() as out, tempfile.NamedTemporaryFile() as err:
        run = functools.partial(_run_warm, seed=seed) if warm else _run_cold
        code = run(words, cwd, env, out, err)
        out.seek(0)
        err.seek(0)
        if code:
            raise ProgramFailed(f"{method}: {command}\n{err.read().decode(errors='replace')}")
        return out.read().decode().replace(os.linesep, "\n")


def _run_cold(words, cwd, env, out, err):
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
    if sys.platform == "win32":
        ProcessTree(process.pid).terminate(0)
    else:
        # macOS says "not permitted" of a group in which all have ended.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    return process.wait()


def _run_warm(words, cwd, env, out, err, seed):
    job = {"argv": words, "cwd": str(cwd), "env": env, "stdout": out.name, "stderr": err.name}
    print(json.dumps(job | {"timeout": TIMEOUT_S, "seed": seed}), file=_server().stdin, flush=True)
    return int(_server().stdout.readline())


@functools.cache
def _server():
    process = subprocess.Popen(
        [sys.executable, Path(__file__).with_name("torch_server.py")],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    atexit.register(process.communicate)
    return process


def output_of(files, method, run=("train.py",), setup=(), original=None, may_be_warm=False):
    """`setup` runs first, under fork and on the `original` files if those are given."""
    uses_torch = any(isinstance(text, str) and "torch" in text for text in as_files(files).values())
    with temporary_tree(original or files) as root:
        for command in setup:
            run_python(command, root, "fork", warm=uses_torch)
        write_files(root, files)
        # Under spawn only the parent can be warm: its workers always start from nothing.
        warm = uses_torch and (method != "spawn" or (may_be_warm and not THOROUGH))
        return "".join(run_python(command, root, method, warm) for command in run)


def assert_repaired(files, *rules, run=("train.py",), setup=(), **settings):
    """The rewritten program prints, under each start method, what the original did under fork.

    Without fork there is nothing to compare with, and it only has to run to its end.
    """
    after = rewrite(files, *rules, **settings)
    assert findings(after, *rules, **settings) == []
    printed = {
        each: output_of(after, each, run, setup, files, may_be_warm=True) for each in USUAL_METHODS
    }
    assert printed["spawn"].strip(), "the program prints nothing"
    if HAS_FORK:
        assert printed == dict.fromkeys(USUAL_METHODS, output_of(files, "fork", run, setup))
    return after
