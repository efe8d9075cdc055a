"""A stand-in for a loader that needs no torch, so that a program runs in a fraction of a second."""

import textwrap

WORKER = """
import multiprocessing as mp

def _show(function, arguments):
    print(function(*arguments), flush=True)

def in_worker(function, *arguments):
    process = mp.Process(target=_show, args=(function, arguments))
    process.start()
    process.join()
    assert process.exitcode == 0
"""


def with_worker(script, **others):
    """`train.py`, beside a module whose `in_worker(f, *args)` prints f(*args) from a process."""
    return {"train.py": script, "worker.py": WORKER} | {f"{k}.py": v for k, v in others.items()}


def guarded(top, main, **others):
    body = textwrap.indent(textwrap.dedent(main).strip("\n"), "    ")
    head = f"from worker import in_worker\n{textwrap.dedent(top)}\n"
    return with_worker(f"{head}if __name__ == '__main__':\n{body}\n", **others)
