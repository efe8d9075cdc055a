"""Run the command line in a child process, and disturb it just before its Nth act.

An act is anything that may change the disk: a write, a rename, a removal, or a call of git.
"""

import errno
import multiprocessing
import os
import signal
import sys
import tempfile
from importlib.metadata import entry_points
from pathlib import Path
from typing import NamedTuple

from .commands import GIT_ENV
from .programs import THOROUGH

# An ordinary run disturbs half as many acts.
STRIDE = 1 if THOROUGH else 2
_ACTS = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "shutil.copystat"}
_WRITING_GIT = {"commit-tree", "update-ref", "update-index", "symbolic-ref"}

_IMPORTED_LATE = [
    *(f"fixit_pickle.{name}" for name in ("cli", "engine.selection", "output.applied")),
    *(rule.module for rule in entry_points(group="fixit_pickle.rules")),
    *("git", "pytest"),
]

# A server that has done the imports makes each of the many runs cheap.
if "forkserver" in multiprocessing.get_all_start_methods():
    _CONTEXT = multiprocessing.get_context("forkserver")
    _CONTEXT.set_forkserver_preload(_IMPORTED_LATE)
else:
    _CONTEXT = multiprocessing.get_context("spawn")


class Outcome(NamedTuple):
    code: int
    printed: str
    was_disturbed: bool


def kill(event, args):
    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


def kill_once_rewritten(event, args, renamed=[]):  # noqa: B006
    """At the act after the first source file is replaced. For `at=None`."""
    if renamed:
        kill(event, args)
    if event == "os.rename" and str(args[1]).endswith(".py"):
        renamed.append(args[1])


def send(number, event, args):
    signal.raise_signal(number)


def fill_disk(event, args):
    if event in ("open", "os.mkdir", "subprocess.Popen"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def run_disturbed(root, *args, disturb=None, at=0):
    """`disturb` is called before act number `at`; `fill_disk` also before each later one.

    If `at` is None, it is called before every act.
    """
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        words = [*map(str, args), str(root)]
        process = _CONTEXT.Process(target=_child, args=(str(root), words, disturb, at, log))
        process.start()
        process.join()
        printed = log.read_text("utf-8")
    assert "Traceback" not in printed and "internal error" not in printed, printed
    return Outcome(process.exitcode, printed, "<disturbed>" in printed)


def _child(root, words, disturb, at, log):
    from fixit_pickle.cli import main

    os.environ.update(GIT_ENV)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
    sys.stdout = sys.stderr = log.open("w", encoding="utf-8", buffering=1)
    acts = 0

    def watch(event, args):
        nonlocal acts
        if _is_act(event, args, root):
            acts += 1
            if at is None or acts == at + 1 or (acts > at and disturb is fill_disk):
                print("<disturbed>")
                disturb(event, args)

    if disturb:
        sys.addaudithook(watch)
    sys.argv[1:] = words
    main()


def _is_act(event, args, root):
    if event == "subprocess.Popen":
        return not _WRITING_GIT.isdisjoint(args[1]) and "--quiet" not in args[1]
    is_write = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
    return (is_write or event in _ACTS) and str(args[0]).startswith(root)
