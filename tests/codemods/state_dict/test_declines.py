"""What must stay whole, and what is no fault at all."""

import textwrap

import pytest

from support.trees import assert_declined, assert_untouched, findings, rewrite

RULE = "state-dict"
NET = """\
import numpy as np
import torch
from torch import nn
class Net(nn.Module):
    def __init__(self, width=2):
        super().__init__()
        self.fc = nn.Linear(2, width)
        self.norm = nn.BatchNorm1d(2)
"""
HEADER = "import copy, os, sys, torch\nfrom torch import nn\nfrom net import Net\n"
SAVE = "\ntorch.save(model, 'm.pt')\n"
PREDICT = "print(torch.load('m.pt', weights_only=False)(torch.ones(2, 2)))\n"
RESUME = "\nif os.path.exists('m.pt'):\n    model = torch.load('m.pt', weights_only=False)\n"


def repo(train="model = Net()" + SAVE, predict=PREDICT, init="", forward="pass"):
    net = NET + textwrap.indent(init, " " * 8) + "\n    def forward(self, x):\n"
    net += textwrap.indent(forward, " " * 8) + "\n"
    return {"net.py": net, "train.py": HEADER + train, "predict.py": HEADER + predict}


@pytest.mark.parametrize(
    ("init", "forward", "because"),
    [
        ("self.p = torch.randn(2)", "pass", "neither a parameter nor a buffer"),
        ("p = torch.empty(2)\np.uniform_()\nself.p = p", "pass", "neither a parameter"),
        ("self.register_buffer('p', torch.rand(2), persistent=False)", "pass", "neither a"),
        ("self.register_buffer('p', None)", "self.p = x", "`self.p` is set after"),
        ("self.register_buffer('p', torch.ones(0))", "self.p = torch.cat([self.p, x])", "self.p"),
        ("self.layers = [nn.Linear(2, 2)]", "pass", "aren't registered"),
        ("self.t = torch.ones(2, requires_grad=True)", "pass", "aren't registered"),
        ("self.t = nn.Parameter(torch.ones(2)).cuda()", "pass", "aren't registered"),
        ("self.step = 0", "self.step += 1", "`self.step` is set after"),
        ("self.seen = []", "self.seen.append(x)", "changes the object"),
        ("print('built')", "pass", "would run `print`"),
        ("self.table = np.load('table.npy')", "pass", "calls `np.load`"),
        ("self.sgd = torch.optim.SGD(self.parameters(), 1)", "pass", "leaves out"),
    ],
)
def test_state_that_the_class_keeps_elsewhere(init, forward, because):
    assert_declined(repo(init=init, forward=forward), RULE, because)


@pytest.mark.parametrize(
    ("train", "because"),
    [
        ("model = Net() if sys.argv[1:] else nn.Linear(2, 2)", "`Linear` or `Net`"),
        ("model = Net(len(sys.argv))", "unknown at predict.py"),
        ("model = Net()\nmodel.best = model(torch.ones(2, 2))", "`model.best` is set"),
        ("model = Net()\nnn.utils.prune.l1_unstructured(model.fc, 'weight', 1)", "changes the"),
        ("model = Net()\nmodel.fc.weight.data = model.fc.weight.data[:1]", "changes the object"),
        ("model = copy.deepcopy(Net())\nmodel.requires_grad_(False)", "freezes"),
        ("model = nn.Linear(2, 2)\nboth = nn.Sequential(model)\nboth.double()", "dtype"),
        ("model = Net()\nmodel.norm.eval()", "eval mode"),
        ("model = Net()\nif sys.argv[1:]:\n    model.eval()", "eval mode"),
        ("import apex\nmodel = Net()\napex.amp.initialize(model)", "handed to"),
        ("model = nn.parallel.DistributedDataParallel(Net())", "can't be set up again"),
        ("layer = nn.Linear(2, 2)\nmodel = nn.Sequential(layer, layer)", "`layer`"),
        ("class Own(Net):\n    pass\nmodel = Own()", "without running it"),
        ("class Own(Net):\n    def state_dict(self):\n        pass\nmodel = Own()", "its own"),
    ],
)
def test_what_the_training_script_does(train, because):
    assert_declined(repo(train + SAVE), RULE, because)


def test_a_flag_that_shapes_no_tensor():
    train = "model = nn.Sequential(Net(), nn.LeakyReLU(len(sys.argv)))" + RESUME + SAVE
    assert_declined(repo(train, predict=""), RULE, "without complaint")


def test_the_best_of_a_search_need_not_be_the_last_one_built():
    train = "for width in (2, 3):\n    model = Net(width)\n    if width == 2:\n"
    train += "        torch.save(model, 'm.pt')\nmodel = torch.load('m.pt')\nmodel.eval()\n"
    assert_declined(repo(train, predict=""), RULE, "built several times")


def test_a_constructor_that_draws_from_a_seeded_numpy():
    init = "self.fc.weight.data = torch.tensor(np.random.rand(2, 2))"
    files = repo(init=init, predict="import numpy\nnumpy.random.seed(0)\n" + PREDICT)
    assert_declined(files, RULE, "seeded random numbers")


@pytest.mark.parametrize(
    ("train", "predict", "because"),
    [
        (
            "torch.save(torch.optim.SGD(model.parameters(), 1), 'm.pt')",
            "optimizer = torch.load('m.pt')\noptimizer.step()",
            "holds a copy of `model`",
        ),
        (
            "sgd = torch.optim.SGD(model.parameters(), 1)\nstate = {'sgd': sgd}\nsgd.step()\n"
            "torch.save(state, 'm.pt')",
            "",
            "before that is written",
        ),
        (
            "torch.save({'net': model, 'fc': model.fc}, 'm.pt')",
            "c = torch.load('m.pt')\nc['net'].eval()\nc['fc'].eval()",
            "share a layer",
        ),
        (
            "torch.save([model], 'm.pt')",
            "c = torch.load('m.pt')\nc[0].eval()\nc[0](1)",
            "several places",
        ),
        ("torch.save({'net': model}, 'm.pt')", "globals().update(torch.load('m.pt'))", "a whole"),
        (SAVE, "for m in map(torch.load, ['m.pt']):\n    m.eval()", "indirectly"),
        ("model.classes = ['ants']" + SAVE, "", "`model.classes` is set"),
    ],
)
def test_how_the_checkpoint_is_used(train, predict, because):
    assert_declined(repo("model = Net()\n" + train, predict), RULE, because)


def test_a_load_in_a_notebook():
    source = '["import torch\\n", "torch.load(\'m.pt\').eval()"]'
    notebook = f'{{"nbformat": 4, "cells": [{{"cell_type": "code", "source": {source}}}]}}'
    assert_declined(repo() | {"demo.ipynb": notebook}, RULE, "demo.ipynb")


def test_a_load_in_a_file_that_does_not_parse():
    assert_declined(repo() | {"old.py": "m = torch.load(path)\nprint m\n"}, RULE, "old.py")
    other = repo() | {"old.py": "x = torch.load('data.pt')\nprint x\n"}
    assert "state_dict" in rewrite(other, RULE)["train.py"]


@pytest.mark.parametrize(
    ("train", "predict"),
    [
        ("torch.save(Net().state_dict(), 'm.pt')", "Net().load_state_dict(torch.load('m.pt'))"),
        ("model = Net()(torch.ones(2, 2))" + SAVE, "print(torch.load('m.pt').sum())"),
        ("torch.jit.save(torch.jit.script(Net()), 'm.pt')", "torch.jit.load('m.pt').eval()"),
        ("", PREDICT),
        ("path = 'a'\nfor _ in 'ab':\n    path = str(path)\ntorch.save(1, path)", ""),
    ],
)
def test_nothing_to_report(train, predict):
    assert_untouched(repo(train, predict), RULE)


def test_two_projects_in_one_repository_are_told_apart():
    first = repo("model = Net(3)\ntorch.save(model, sys.argv[1])", "torch.load(sys.argv[1])(1)")
    second = repo("torch.save(Net(len(sys.argv)), sys.argv[1])", "torch.load(sys.argv[1])(1)")
    files = {f"a/{p}": t for p, t in first.items()} | {f"b/{p}": t for p, t in second.items()}
    found = [f for f in findings(files, RULE) if "saved whole" in f.message]
    assert [(f.place.path, f.fixable) for f in found] == [
        ("a/train.py", True),
        ("b/train.py", False),
    ]


@pytest.mark.parametrize(
    "change",
    [
        "model.fc.weight.data = torch.ones(3, 2)",
        "model.fc.weight.data = torch.tensor([[1.0, 2.0]])",
        "model.fc.weight.data = torch.load('vectors.pt')",
        "kept = model.fc.weight.data[:1]\nmodel.fc.weight.data = kept.clone()",
        "model.fc.bias.data.resize_(5)",
    ],
)
def test_a_parameter_of_another_shape(change):
    assert_declined(repo("model = Net()\n" + change + SAVE), RULE, "changes the object")


def test_a_size_error_that_would_be_swallowed():
    train = "model = Net(len(sys.argv))\ntry:\n    model = torch.load('m.pt')\nexcept {}:\n    pass"
    assert_declined(repo(train.format("Exception") + SAVE, ""), RULE, "would hide that")
    assert "state_dict" in rewrite(repo(train.format("OSError") + SAVE, ""), RULE)["train.py"]


@pytest.mark.parametrize("size", ["heads * width", "heads // 2"])
def test_flags_that_the_shapes_do_not_tell_apart(size):
    init = (
        f"heads = width\nwidth = len(sys.argv)\nself.heads = heads\nself.q = nn.Linear(2, {size})"
    )
    files = repo("model = Net(len(sys.argv))" + RESUME + SAVE, "", init, "return x * self.heads")
    files["net.py"] = "import sys\n" + files["net.py"].replace("(2, width)", "(2, 2)")
    assert_declined(files, RULE, "without complaint")


def test_an_optional_wrapper_that_the_load_relies_on():
    train = "model = Net()\nif sys.argv[1:]:\n    model = nn.DataParallel(model)" + SAVE
    assert_declined(repo(train, "torch.load('m.pt').module.eval()"), RULE, "with or without")
