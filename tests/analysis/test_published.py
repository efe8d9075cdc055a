"""What the models of an installable package keep, which only its users pickle."""

import pytest

from fixit_pickle.engine.rule import Severity
from support.programs import output_of
from support.trees import assert_untouched, findings, rewrite

MODEL = """
from collections import namedtuple
import torch
from torch import nn
Config = namedtuple("Flags", "scale")
def activation(scale):
    return lambda x: x * scale
class Net(nn.Module):
    def __init__(self, scale=2):
        super().__init__()
        self.layer = layer = nn.Linear(1, 1)
        self.kept = {}
"""
SAVE = """-c "import nets.net, pickle; print(pickle.loads(pickle.dumps(nets.net.Net())).kept{})" """


def package(kept, **more):
    return {"setup.py": "", "nets/__init__.py": "", "nets/net.py": MODEL.format(kept)} | more


@pytest.mark.parametrize(
    ("kept", "use"),
    [("lambda x: x + x", "(3)"), ("activation(scale)", "(3)"), ("Config(6)", ".scale")],
)
def test_its_users_can_pickle_it_afterwards(kept, use):
    [found] = findings(package(kept))
    assert found.severity is Severity.ADVICE
    assert output_of(rewrite(package(kept)), "fork", [SAVE.format(use)]) == "6\n"


def test_a_build_system_makes_a_package_too():
    files = package("lambda x: x")
    del files["setup.py"]
    assert_untouched(files)
    assert findings(files | {"pyproject.toml": "[build-system]\nrequires = []\n"})


def test_what_its_tests_give_it_is_left_alone():
    assert_untouched(package("scale", **{"tests/a.py": "import nets.net\nnets.net.Net(lambda: 0)"}))


@pytest.mark.parametrize("kept", ["lambda x: self.layer(x)", "lambda x: layer(x)", "lambda: self"])
def test_a_deep_copy_by_its_users_must_behave_as_before(kept):
    use = "net = nets.net.Net(); print(copy.deepcopy(net).kept is net.kept)"
    run = [f'-c "import copy, nets.net; {use}; import pickle; pickle.dumps(net)"']
    assert output_of(rewrite(package(kept)), "fork", run) == "True\n"


@pytest.mark.parametrize("kept", ["lambda x: self.layer(x)", "lambda x: layer(x)"])
def test_so_must_one_in_the_repository(kept):
    use = "import copy, pickle\nnet = Net()\ncopy.deepcopy(net)\npickle.dumps(net)\n"
    assert "_SharedPartial(" in rewrite(MODEL.format(kept) + use)["train.py"]
