"""Prove a checkpoint migration by running it, on new files and on files of the original code."""

import atexit
import functools
import json
import subprocess
import sys
from pathlib import Path

from .programs import ProgramFailed
from .trees import as_files, findings, rewrite, temporary_tree, write_files

RULE = "state-dict"
# How torch behaved before 2.6, and how it does by default since.
ANY_PICKLE, WEIGHTS_ONLY = "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "TORCH_FORCE_WEIGHTS_ONLY_LOAD"
AS_WRITTEN = "TORCH_LOADS_AS_WRITTEN"


@functools.cache
def _server():
    script = Path(__file__).with_name("torch_server.py")
    process = subprocess.Popen(
        [sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    atexit.register(process.communicate)
    return process


def printed_by(*steps):
    """Each step is (files, command, torch's environment switch); all share one folder."""
    outputs = []
    with temporary_tree({}) as root:
        # A seed for each step: an unseeded run must not repeat the one before it.
        for seed, (files, command, variable) in enumerate(steps, 100):
            write_files(root, files)
            job = {"folder": str(root), "argv": command.split(), "variable": variable, "seed": seed}
            print(json.dumps(job), file=_server().stdin, flush=True)
            answer = json.loads(_server().stdout.readline())
            if "error" in answer:
                raise ProgramFailed(f"{command}\n{answer['error']}")
            outputs.append(answer["printed"])
    return outputs


def assert_migrated(files, *run):
    """The same output from new files, which hold only weights, and from the first run's old one."""
    before, after = as_files(files), rewrite(files, RULE)
    assert findings(after, RULE) == []
    assert after != before
    expected = printed_by(*((before, command, ANY_PICKLE) for command in run))
    assert expected[-1].strip(), "the program prints nothing"
    assert printed_by(*((after, command, WEIGHTS_ONLY) for command in run)) == expected
    if len(run) > 1:
        later = ((after, command, ANY_PICKLE) for command in run[1:])
        assert printed_by((before, run[0], ANY_PICKLE), *later) == expected
    return after
