"""Import torch once, then run each command that stdin names in a fork. See programs.py."""

import atexit
import contextlib
import gc
import json
import multiprocessing
import os
import random
import runpy
import signal
import sys
import threading
import types

import numpy
import torch
import torch_ema  # noqa: F401

torch.set_num_threads(1)
torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1).step()  # does torch's late imports
sys.dont_write_bytecode = True
# Spares each fork a collection of all of torch when it exits.
gc.freeze()


def become(argv, cwd, env, stdout, stderr, timeout, seed):
    """Do what `python ARGV` would."""
    os.setsid()
    signal.alarm(timeout)
    for descriptor, path in enumerate((os.devnull, stdout, stderr)):
        os.dup2(os.open(path, os.O_RDWR), descriptor)
    os.chdir(cwd)
    multiprocessing.process.ORIGINAL_DIR = os.getcwd()
    os.environ.clear()
    os.environ.update(env)
    runpy.run_path(os.path.join(os.path.dirname(__file__), "startmethod", "sitecustomize.py"))
    # One import for all workers, as Python 3.14 has it by preloading the script.
    multiprocessing.set_forkserver_preload(["__main__", "torch"])
    for set_seed in (torch.manual_seed, numpy.random.seed, random.seed):
        set_seed(int.from_bytes(os.urandom(4)) if seed is None else seed)
    sys.modules["__main__"] = main = types.ModuleType("__main__")
    if argv[0] == "-m":
        sys.argv, sys.path[0] = argv[1:], cwd
        runpy.run_module(argv[1], run_name="__main__", alter_sys=True)
    elif argv[0] == "-c":
        sys.argv, sys.path[0] = ["-c", *argv[2:]], ""
        exec(argv[1], vars(main))
    else:
        main.__file__ = path = os.path.abspath(argv[0])
        sys.argv, sys.path[0] = argv, os.path.dirname(path)
        with open(path, "rb") as script:
            code = compile(script.read(), path, "exec")
        exec(code, vars(main))


def leave():
    """Join workers and flush files, as an exit does, without the time to take torch apart."""
    threading._shutdown()
    atexit._run_exitfuncs()
    vars(sys.modules["__main__"]).clear()
    gc.collect()
    sys.stdout.flush()
    os._exit(0)


for line in sys.stdin:
    if not (child := os.fork()):
        become(**json.loads(line))
        leave()
    status = os.waitpid(child, 0)[1]
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child, signal.SIGKILL)
    print(os.waitstatus_to_exitcode(status), flush=True)
