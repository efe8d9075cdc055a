"""What must stay whole, and what is no fault at all."""

import pytest

from support.checkpoints import RULE
from support.small_net import repo
from support.trees import assert_declined, assert_untouched, findings, rewrite

SAVE = "model = Net()\ntorch.save(model, 'm.pt')\n"
PREDICT = "print(torch.load('m.pt', weights_only=False)(X))\n"
FILES = repo(train=SAVE, predict=PREDICT)


@pytest.mark.parametrize(
    ("train", "predict", "because"),
    [
        (SAVE, "for m in map(torch.load, ['m.pt']):\n    m.eval()", "can't be edited"),
        ("import yolo\np = sys.argv[1]\ntorch.save(Net(), p)\nyolo.validate(p)", "", "may read it"),
        ("import dill\ntorch.save(Net(), 'm.pt', pickle_module=dill)", PREDICT, "pickler"),
        ("torch.save(torch.compile(Net(), backend='eager'), 'm.pt')", PREDICT, "options"),
        (
            "import torch_ema\n"
            "torch.save(torch_ema.ExponentialMovingAverage(Net().parameters(), 0.5), 'm.pt')",
            "torch.load('m.pt').copy_to()",
            "would not know its parameters",
        ),
    ],
)
def test_declined(train, predict, because):
    assert_declined(repo(train=train, predict=predict), RULE, because)


def test_a_load_in_a_notebook_that_runs_by_itself():
    source = '["import torch, google.colab\\n", "torch.load(\'m.pt\').eval()"]'
    notebook = f'{{"nbformat": 4, "cells": [{{"cell_type": "code", "source": {source}}}]}}'
    assert_declined(FILES | {"demo.ipynb": notebook}, RULE, "demo.ipynb")


def test_a_load_in_a_file_that_does_not_parse():
    assert_declined(FILES | {"old.py": "m = torch.load(path)\nprint m\n"}, RULE, "old.py")
    other = FILES | {"old.py": "x = torch.load('data.pt')\nprint x\n"}
    assert "to_state" in rewrite(other, RULE)["train.py"]


def test_another_file_has_the_name_of_the_helper():
    assert_declined(FILES | {"checkpoint_state.py": "EPOCH = 1\n"}, RULE, "no folder")


@pytest.mark.parametrize(
    ("train", "predict"),
    [
        ("torch.save(Net().state_dict(), 'm.pt')", "Net().load_state_dict(torch.load('m.pt'))"),
        ("torch.save(Net()(X), 'm.pt')", "print(torch.load('m.pt').sum())"),
        ("torch.jit.save(torch.jit.script(Net()), 'm.pt')", "torch.jit.load('m.pt').eval()"),
        ("", PREDICT),
        ("m = Net()\ntorch.save(m.state_dict() if isinstance(m, nn.Module) else m, 'm.pt')", ""),
        ("path = 'a'\nfor _ in 'ab':\n    path = str(path)\ntorch.save(1, path)", ""),
    ],
)
def test_nothing_to_report(train, predict):
    assert_untouched(repo(train=train, predict=predict), RULE)


def test_two_projects_in_one_repository_are_told_apart():
    first = repo(train="torch.save(Net(), sys.argv[1])", predict="torch.load(sys.argv[1])(1)")
    second = first | {"old.py": "m = torch.load(path)\nprint m\n"}
    files = {f"a/{p}": t for p, t in first.items()} | {f"b/{p}": t for p, t in second.items()}
    found = [f for f in findings(files, RULE) if "saved whole" in f.message]
    assert sorted((f.place.path, f.fixable) for f in found) == [
        ("a/train.py", True),
        ("b/train.py", False),
    ]


def test_a_default_of_none_is_no_path_that_a_library_gets():
    train = "import lib\ndef keep(to=None):\n    torch.save(Net(), to)\nlib.run(X)\nkeep()"
    assert "to_state" in rewrite(repo(train=train), RULE)["train.py"]


@pytest.mark.parametrize(
    ("train", "predict", "because"),
    [
        ("", "import functools\nfunctools.cache(torch.load)('m.pt')(X)", "handed on"),
        ("", "import renaming\ntorch.load('m.pt', pickle_module=renaming)(X)", "can't be edited"),
        ("model.head = torch.compile(model.head, backend='eager')", "", "would be lost"),
    ],
)
def test_what_a_recipe_would_bypass(train, predict, because):
    files = repo(train=f"model = Net()\n{train}\ntorch.save(model, 'm.pt')", predict=predict)
    assert_declined(files, RULE, because)
