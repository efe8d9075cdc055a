"""Import torch once, then run each script that stdin names in a fork. See checkpoints.py."""

import contextlib
import io
import json
import os
import random
import runpy
import sys
import traceback
import warnings

import numpy
import torch
import torch_ema  # noqa: F401

torch.set_num_threads(1)
torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1).step()  # does torch's late imports
warnings.simplefilter("ignore")
sys.dont_write_bytecode = True


def run(folder, argv, variable, seed):
    os.chdir(folder)
    os.environ[variable] = "1"
    sys.argv, sys.path[0] = argv, os.path.dirname(os.path.abspath(argv[0]))
    for set_seed in (torch.manual_seed, numpy.random.seed, random.seed):
        set_seed(seed)
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            runpy.run_path(argv[0], run_name="__main__")
    except BaseException:
        return {"error": traceback.format_exc()}
    return {"printed": printed.getvalue()}


for line in sys.stdin:
    if not (child := os.fork()):
        print(json.dumps(run(**json.loads(line))), flush=True)
        os._exit(0)
    if os.waitpid(child, 0)[1]:
        print(json.dumps({"error": "the script's process died"}), flush=True)
