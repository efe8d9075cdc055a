"""Run `verify` and `explain` in this process."""

import contextlib
import os
import sys
from pathlib import Path

from fixit_pickle.diagnose import matching, pasted, reading, verification
from fixit_pickle.diagnose.keeper import Restore
from fixit_pickle.diagnose.run import Limits
from fixit_pickle.diagnose.verdict_output import verdict_data

from .programs import TIMEOUT_S
from .trees import temporary_tree

# The probe must run on every Python, so the tests try all that they can find.
OTHER_PYTHONS = [
    *sorted(Path.home().glob(".pyenv/versions/3.*/bin/python")),
    *filter(None, os.environ.get("FIXIT_PICKLE_TEST_PYTHONS", "").split(os.pathsep)),
]


def options(method="spawn", compare=False, restore="existing", **limits):
    chosen = Limits(**{"timeout": TIMEOUT_S, "pool_grace": TIMEOUT_S, **limits})
    return verification.Options(method, chosen, compare, Restore(restore))


def verify_in(root, *words, python=sys.executable, **chosen):
    """The report, as `--format json` has it."""
    command = [str(python), *(words or ["train.py"])]
    with contextlib.chdir(root):
        return verdict_data(verification.verify(command, options(**chosen)))


def verified(files, *words, **chosen):
    with temporary_tree(files) as root:
        return verify_in(root, *words, **chosen)


def only_problem(report):
    assert report["outcome"] == "failed", report
    (problem,) = report["problems"]
    return problem


def culprits(report):
    return {each["path"]: each for problem in report["problems"] for each in problem["culprits"]}


def at(place):
    return place and f"{place['path']}:{place['line']}"


def read(text):
    return reading.read(pasted.decode(text if isinstance(text, bytes) else text.encode()))


def matched(text, files):
    with temporary_tree(files) as root:
        return matching.match(read(text), root)


def traceback_named(name):
    return (Path(__file__).parents[1] / "diagnose" / "tracebacks" / f"{name}.txt").read_text()
