"""`explain --repo`: from a traceback to the finding, and the installed command."""

import json

import pytest

from support.commands import tool
from support.diagnosis import matched, traceback_named
from support.trees import findings, write_files

# Like EverybodyDanceNow: a config module and lambdas, on one dataset.
DANCE = {
    "config/opt.py": "size = 4",
    "data.py": """
        from torch.utils.data import Dataset

        def get_transform(opt):
            return [lambda x: x[:opt.size]]

        def get_flip():
            return lambda x: x[::-1]

        class Poses(Dataset):
            def __init__(self, opt):
                self.flip = get_flip()
                self.steps = get_transform(opt)
                self.opt = opt
    """,
    "train.py": """
        from torch.utils.data import DataLoader
        import config.opt as opt
        from data import Poses

        if __name__ == '__main__':
            loader = DataLoader(Poses(opt), num_workers=opt.size)
            for batch in loader:
                pass
    """,
}
STORE = """
    import lmdb
    from torch.utils.data import Dataset

    class {0}(Dataset):
        def __init__(self):
            self.{1} = lmdb.open('db', readonly=True)
"""
SCRIPT = """
    from torch.utils.data import DataLoader
    from {0} import {1}

    if __name__ == '__main__':
        loader = DataLoader({1}(), num_workers=int(input()))
        list(loader)
"""


def lines(text, files):
    return [str(finding.place) for finding in matched(text, files).findings]


def raised(error, path="train.py", line=1):
    return f'Traceback (most recent call last):\n  File "{path}", line {line}, in <module>\n{error}'


def test_the_module_is_blamed_and_not_the_lambdas():
    assert len(findings(DANCE, "local-callable")) == 2
    assert lines(traceback_named("windows-3.5-module"), DANCE) == ["data.py:13"]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (traceback_named("windows-3.9-interleaved"), 4),
        ("Can't pickle local object <function get_flip.<locals>.<lambda> at 0x1>", 7),
        ("Can't pickle local object 'get_flip..'", 7),
    ],
)
def test_a_lambda_is_told_by_its_function(text, line):
    assert lines(text, DANCE) == [f"data.py:{line}"]


@pytest.mark.parametrize(
    "name",
    [
        "Rows.init..",
        "Rows.init...",
        "Rows.**init**.<locals>.<lambda>",
        r"Rows.\_\_init\_\_.\<locals\>.\<lambda\>",
        "Rows.__in\nit__.<locals\n>.<lambda\n>",
    ],
)
def test_a_name_that_a_page_or_a_console_changed(name):
    files = """
        from torch.utils.data import Dataset

        class Rows(Dataset):
            def __init__(self):
                self.steps = [lambda x: x for _ in 'ab']
    """
    assert lines(f"Can't pickle local object '{name}'", files) == ["train.py:5"]


def test_a_lambda_in_a_comprehension_and_a_local_class():
    files = """
        import pickle

        def make():
            class Row:
                pass
            return Row(), [lambda: 0 for _ in 'ab']

        pickle.dumps(make())
    """
    assert lines("Can't pickle local object 'make.<locals>.<listcomp>.<lambda>'", files) == [
        "train.py:6"
    ]
    assert lines("Can't pickle local object <class '__main__.make.<locals>.Row'>", files) == [
        "train.py:4"
    ]


@pytest.mark.parametrize("project", ["faces", "masks"])
def test_the_script_in_the_traceback_picks_among_like_projects(project):
    files = {}
    for name in ("faces", "masks"):
        files[f"{name}/data.py"] = STORE.format("Rows", "env")
        files[f"{name}/train.py"] = SCRIPT.format("data", "Rows")
    text = raised("TypeError: can't pickle Environment objects", rf"D:\x\{project}\Train.py", 6)
    assert lines(text, files)[0] == f"{project}/data.py:6"


def test_the_notes_of_3_14_pick_the_attribute():
    files = {"a.py": STORE.format("Faces", "faces"), "data.py": STORE.format("Masks", "masks")}
    assert lines(traceback_named("linux-3.14-notes"), files) == ["data.py:6", "a.py:6"]


def test_only_the_unguarded_script_that_ran_is_blamed():
    script = "import multiprocessing\n\nmultiprocessing.Pool(2).map(abs, [1])"
    files = {"train.py": script, "tools/train.py": script, "spawn.py": script}
    assert lines(traceback_named("windows-3.7-bootstrapping"), files) == ["tools/train.py:3"]


def test_the_line_that_raised_is_given_beside_the_guards_finding():
    script = "import multiprocessing as mp\nmp.set_start_method('spawn')\nmp.Pool().map(abs, [1])"
    match = matched(raised("RuntimeError: context has already been set", line=2), script)
    assert [finding.rule for finding in match.findings] == ["main-guard"]
    assert match.places == ("train.py:2: the traceback leads here",)


def test_a_class_in_a_notebook_cell():
    cells = [
        "from torch.utils.data import DataLoader, Dataset",
        "class Rows(Dataset):\n    pass",
        "next(iter(DataLoader(Rows(), num_workers=2)))",
    ]
    notebook = {"nbformat": 4, "cells": [{"cell_type": "code", "source": each} for each in cells]}
    files = {"demo.ipynb": json.dumps(notebook)}
    assert lines(traceback_named("jupyter-missing-class"), files) == ["demo.ipynb:cell 2:1"]


def test_the_workers_half_alone_lists_what_could_have_failed():
    assert lines("EOFError: Ran out of input", DANCE) == ["data.py:4", "data.py:7", "data.py:13"]


def test_a_librarys_own_closure_leads_to_the_save():
    files = """
        import torch

        net = torch.nn.Linear(1, 1)
        torch.save(net, 'first.pt')
        torch.save(torch.optim.SGD(net.parameters(), 0.1), 'second.pt')
    """
    error = (
        '  File "/env/lib/python3.8/site-packages/torch/serialization.py", line 9, in save\n'
        "AttributeError: Can't pickle local object 'Scheduler.__init__.<locals>.wrapper'"
    )
    assert lines(raised(error, line=5), files) == ["train.py:5"]


def test_the_options_of_an_lmdb_open_are_no_lock():
    files = STORE.format("Rows", "lock").replace("readonly=True", "readonly=True, lock=False")
    assert lines("can't pickle Environment objects", files) == ["train.py:6"]
    assert lines("can't pickle _thread.lock objects", files) == []


def test_without_a_finding_it_gives_the_definition():
    files = {"lib.py": "def get_transform():\n    return lambda: 0"}
    match = matched(traceback_named("windows-3.9-interleaved"), files)
    assert (match.findings, match.places) == ((), ("lib.py:2: defined here",))


def test_a_finding_of_another_kind_is_not_offered():
    match = matched(raised("TypeError: cannot pickle 'Environment' object", line=7), DANCE)
    assert (match.findings, match.places) == ((), ("train.py:7: the traceback leads here",))


def test_command_with_a_repository(tmp_path):
    write_files(tmp_path / "my repo", DANCE)
    (tmp_path / "log").write_text(traceback_named("windows-3.5-module"), "utf-16", newline="\r\n")
    done = tool("explain", "log", "--repo", "my repo", cwd=tmp_path)
    assert done.returncode == 0
    for part in (
        "A module cannot be pickled",
        '"Ran out of input" is only a consequence',
        "data.py:13:9: stored-value",
        "-> train.py:6: sent to workers here",
        "fixit-pickle apply 'my repo' --select stored-value",
    ):
        assert part in done.stdout
    assert "lambda" not in done.stdout


def test_command_reads_stdin_and_says_when_it_does_not_know():
    known = tool("explain", "-", input="TypeError: cannot pickle 'dict_keys' object")
    assert (known.returncode, "--repo" in known.stdout) == (0, True)
    unknown = tool("explain", "-", input="ZeroDivisionError: division by zero")
    assert (unknown.returncode, "not recognised" in unknown.stdout) == (1, True)


@pytest.mark.parametrize("words", [["absent.txt"], ["-", "--repo", "absent"]])
def test_command_refuses_what_is_not_there(tmp_path, words):
    done = tool("explain", *words, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "absent" in done.stderr
