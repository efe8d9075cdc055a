"""`verify` fails before `apply` and passes after it, and `explain` names the line in between."""

import shlex

import pytest

from fixit_pickle.diagnose import matching
from support.corpus import CASES
from support.diagnosis import at, culprits, read, verify_in
from support.programs import ProgramFailed, run_python
from support.trees import rewrite, write_files

# One case of each kind, with its model-labelled line. `--whole-corpus` adds the others.
LINES = {
    "guard-globals-set-under-the-guard": "preprocess.py:13",
    "guard-helper-module-and-multiline-string": "run_eval.py:6",
    "handle-lmdb-own-getstate-and-close": "store.py:7",
    "handle-zip-and-sqlite-row-factory": "stats.py:8",
    "lambda-defaultdict-and-module-level": "text.py:3",
    "lambda-recursive-in-pool-and-executor": "trees.py:16",
    "mixed-pose-transfer": "src/pose_data.py:15",
    "statedict-ema-weakrefs": "train.py:21",
}
# These fail in a one-line command that loads the checkpoint, so `verify` has no line to offer.
SAVES = {
    "statedict-dataparallel-unwrapped-on-load": "train.py:9",
    "statedict-dict-with-net-and-optimizer": "utils.py:8",
    "statedict-resume-in-the-same-file": "train.py:33",
}


def pytest_generate_tests(metafunc):
    is_whole = metafunc.config.getoption("--whole-corpus", default=False)
    cases = [c for c in CASES if c.name in LINES or (is_whole and c.expect == "fixed")]
    metafunc.parametrize("case", cases, ids=lambda case: case.name)


def prepared(case, root, files):
    write_files(root, case.files)
    for command in case.before:
        run_python(command, root, "fork")
    return write_files(root, files)


def first_failure(case, root):
    for index, command in enumerate(case.run):
        try:
            run_python(command, root, "spawn")
        except ProgramFailed as failure:
            return index, str(failure)
    return None, ""


def verify_command(case, index, root, files, monkeypatch):
    prepared(case, root, files)
    for command in case.run[:index]:
        run_python(command, root, "spawn")
    words = shlex.split(case.run[index])
    while "=" in words[0]:
        monkeypatch.setenv(*words.pop(0).split("=", 1))
    return verify_in(root, *words)


def lines_seen(report):
    """Where `verify`, which uses none of the analysis, puts the blame."""
    places = [each[key] for each in culprits(report).values() for key in ("defined", "assigned")]
    return {at(place) for place in (*places, *(each["place"] for each in report["problems"]))}


def test_before_and_after(case, tmp_path, monkeypatch):
    index, traceback = first_failure(case, prepared(case, tmp_path / "plain", case.files))
    if index is None:
        pytest.skip("nothing fails under spawn")
    before = verify_command(case, index, tmp_path / "before", case.files, monkeypatch)
    assert before["outcome"] == "failed"

    match = matching.match(read(traceback), case.repo)
    best = match.findings[0]
    named = {*map(str, (best.place, *best.evidence)), *(p.split(": ")[0] for p in match.places)}
    assert case.name in SAVES or lines_seen(before) & named
    assert str(best.place) == (LINES | SAVES).get(case.name, str(best.place))

    after = verify_command(case, index, tmp_path / "after", rewrite(case.files), monkeypatch)
    # Saving or loading a checkpoint needs no worker, and so gives `verify` nothing to vouch for.
    assert after["outcome"] == ("passed" if after["workers"] else "unverified"), after
    assert after["workers"] or not before["workers"]
