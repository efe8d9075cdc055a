"""A rule for tests of `bulk`: a bare name in the code says what it does with the repository."""

import ast
import os
import time
from pathlib import Path

from fixit_pickle.engine.rule import Finding, Fix, Rule


def _check(project):
    for module in project.modules.values():
        for node in ast.walk(module.scope.node):
            word = getattr(node, "id", None)
            if word == "OLD":
                fix = Fix("Rename it.", lambda e, node=node: e.file(node).replace(node, "None"))
                yield Finding(node, "`OLD` is old.", fix=fix)
            elif word == "MANUAL":
                yield Finding(node, "Needs a person.", advice="Do it by hand.")
            elif word == "RAISE":
                raise KeyError("probe")
            elif word == "DIE":
                os.kill(os.getpid(), 9)
            elif word == "HANG_ONCE":
                _hang_once(Path(os.environ["PROBE_MARK"]))


def _hang_once(mark):
    if not mark.exists():
        partial = mark.with_suffix(".partial")
        partial.write_text(f"{os.getpid()} {os.getppid()}")
        partial.rename(mark)
        time.sleep(600)


RULE = Rule("probe", "For tests.", _check, subject="Replace OLD")
