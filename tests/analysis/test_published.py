"""What the objects of an installable package keep, which only its users pickle."""

import pytest

from fixit_pickle.engine.rule import Severity
from support.programs import output_of
from support.trees import assert_untouched, findings, rewrite

MODEL = """
from collections import defaultdict, namedtuple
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
    [
        ("lambda x: x + x", "(3)"),
        ("activation(scale)", "(3)"),
        ("Config(6)", ".scale"),
        ("[defaultdict(lambda: 6)]", "[0][0]"),
        ("defaultdict(lambda: 3 * scale)", "[0]"),
    ],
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


TOOL = """
import threading
class Tool({base}):
    def __init__(self, scale=2, split={default}):
        {keep}
"""


def tool(keep, default="None", base="object"):
    return package("1", **{"nets/tool.py": TOOL.format(keep=keep, default=default, base=base)})


@pytest.mark.parametrize(
    "files",
    [
        tool("self.split = split", default="lambda x: x * 2"),
        tool("self.split = split or (lambda x: x * scale)"),
        tool("self.scale = scale; self.split = lambda x: x * self.scale"),
        tool("self.a = {}; self.a[0] = lambda x: x * 2; self.split = self.a[0]"),
        tool("vars(self).update(locals())", default="lambda x: x * 2"),
    ],
)
def test_an_object_that_is_no_model_counts_too(files):
    use = "print(pickle.loads(pickle.dumps(Tool())).split(3))"
    run = [f'-c "import pickle; from nets.tool import Tool; {use}"']
    assert output_of(rewrite(files), "fork", run) == "6\n"


@pytest.mark.parametrize(
    "files",
    [
        tool("self.rows = sorted([], key=lambda x: x)"),
        tool("self.on_close = lambda: self.close()"),
        tool("self.split = lambda x: x", base="threading.Thread"),
        tool("self.split = lambda x: x\n    def __getstate__(self):\n        return {}"),
    ],
)
def test_what_it_uses_up_or_never_pickles_stays(files):
    assert_untouched(files)


@pytest.mark.parametrize(("options", "count"), [("readonly=True", 1), ("map_size=9", 0)])
def test_what_reads_an_lmdb_database_is_meant_for_workers(options, count):
    found = findings(tool(f"import lmdb; self.env = lmdb.open(scale, {options})"))
    assert [(each.severity, each.fixable) for each in found] == [(Severity.ADVICE, True)] * count


def test_what_a_script_gives_it_is_left_alone():
    files = tool("self.split = lambda x: split(x)")
    files["demo.py"] = "from nets.tool import Tool\nTool(split=lambda x: x)"
    assert {each.place.path for each in findings(files)} == {"nets/tool.py"}


def test_its_users_may_set_a_public_attribute_later():
    files = tool("self.scale = scale; self.split = lambda x: x * self.scale")
    use = "from nets.tool import Tool; tool = Tool(); tool.scale = 5; print(tool.split(1))"
    assert output_of(rewrite(files), "fork", [f'-c "{use}"']) == "5\n"
