"""What a bare state_dict would lose comes back, and the helper module is safe and importable."""

import textwrap

import pytest

from support.checkpoints import ANY_PICKLE, AS_WRITTEN, RULE, assert_migrated, printed_by
from support.programs import ProgramFailed
from support.small_net import NET, repo
from support.trees import rewrite

OWN = """
import collections, enum, functools, pathlib, typing
import numpy as np
class Kind(enum.Enum):
    WIDE = 1
class Vocabulary:
    __slots__ = ("words",)
Pair = collections.namedtuple("Pair", "a b")
def doubled(module, inputs, output):
    return 2 * output
class Own(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(2, 2)
        self.extra = None
{init}
    def scale(self, x):
        return 3 * x
    def forward(self, x):
        return self.fc(x)
"""
DESCRIBE = """
model = torch.load('m.pt')
print(model, model(X).tolist(), [m.training for m in model.modules()], torch.rand(1))
print([(n, p.dtype, p.requires_grad) for n, p in model.named_parameters()])
"""


@pytest.mark.parametrize(
    ("init", "shown"),
    [
        ("self.extra = torch.randn(2)", "model.extra"),
        (
            "self.register_buffer('p', torch.rand(2), persistent=False)",
            "model.p, model.state_dict()",
        ),
        (
            "self.extra = [nn.Linear(2, 2), self.fc]",
            "model.extra[0](X), model.extra[1] is model.fc",
        ),
        ("self.extra = np.random.rand(2, 3).T, np.float32(2), np.array(['a'])", "model.extra"),
        ("self.extra = torch.FloatTensor, torch.mean", "model.extra[0]([1]), model.extra[1](X)"),
        (
            "self.extra = typing.OrderedDict(), typing.Tuple[int, typing.Optional[torch.Tensor]]",
            "vars(model.extra[0]), model.extra[1]",
        ),
        ("print('built')", "np.random.rand()"),
        ("self.extra = torch.optim.Adam(self.parameters())", "model.extra.param_groups"),
        ("self.extra = [self]", "model.extra[0] is model"),
        ("self.extra = self.scale", "model.extra(1), model.extra.__self__ is model"),
        (
            "self.extra = nn.functional.gelu, torch.tanh, nn.ReLU",
            "model.extra[0](X), model.extra[2]",
        ),
        ("self.extra = functools.partial(doubled, 0, 0)", "model.extra(4)"),
        ("self.extra = {Kind.WIDE: Pair(1, {2}), (1, 2): pathlib.Path('a')}", "model.extra"),
        ("self.extra = collections.defaultdict(list), collections.deque('ab', 3)", "model.extra"),
        ("self.extra = Vocabulary()\nself.extra.words = ['a']", "model.extra.words"),
        ("self.fc.register_forward_hook(doubled)", "1"),
        ("self.extra = nn.LSTM(2, 2), nn.TransformerEncoderLayer(2, 1, 2)", "model.extra[0](X)"),
        ("nn.utils.weight_norm(self.fc)", "model.fc.weight_g"),
        ("nn.utils.spectral_norm(self.fc)", "model.fc.weight_u"),
    ],
)
def test_what_a_model_holds(init, shown):
    files = repo(
        own=OWN.format(init=textwrap.indent(init, " " * 8)),
        train="from own import Own\ntorch.save(Own(), 'm.pt')",
        predict=f"import numpy as np\n{DESCRIBE}print({shown})",
    )
    assert_migrated(files, "train.py", "predict.py")


@pytest.mark.parametrize(
    "train",
    [
        "model = Net() if sys.argv[1:] else nn.Linear(2, 2)",
        "import net\nmodel = eval('net.Net')(3)\nmodel.eval()",
        "model = nn.Sequential(Net(), nn.LeakyReLU(len(sys.argv) / 3))",
        "model = Net()\nmodel.norm.eval()\nmodel.head = nn.Identity()",
        "import torch.nn.utils.prune as p\nmodel = Net()\np.identity(model.head, 'weight')",
        "layer = nn.Linear(2, 2)\nmodel = nn.Sequential(layer, layer)",
    ],
)
def test_what_the_training_script_does(train):
    files = repo(train=f"{train}\ntorch.save(model, 'm.pt')", predict=DESCRIBE)
    assert_migrated(files, "train.py", "predict.py")


def test_a_distributed_wrapper():
    join = "torch.distributed.init_process_group('gloo', store=torch.distributed.HashStore(), "
    join += "rank=0, world_size=1)\n"
    train = f"{join}torch.save(nn.parallel.DistributedDataParallel(Net()), 'm.pt')"
    files = repo(train=train, predict=join + DESCRIBE)
    assert_migrated(files, "GLOO_SOCKET_IFNAME=lo train.py", "GLOO_SOCKET_IFNAME=lo predict.py")


def test_a_plain_object_that_holds_a_model():
    own = "class Agent:\n    def __init__(self):\n        self.net = Net()"
    files = repo(own=own, train="from own import Agent\ntorch.save(Agent(), 'm.pt')")
    files |= repo(predict="print(torch.load('m.pt').net(X).tolist())")
    assert_migrated(files, "train.py", "predict.py")


def migrated(**files):
    return rewrite(repo(**{"train": "torch.save(Net(len(sys.argv)), 'm.pt')"} | files), RULE)


def test_a_class_that_is_not_listed_is_saved_whole():
    train = (
        "m = Net()\nvars(m)['x'] = __import__('fractions').Fraction(1, 3)\ntorch.save(m, 'm.pt')"
    )
    after = migrated(train=train, predict="print(torch.load('m.pt').eval().x)")
    assert (
        printed_by((after, "train.py", AS_WRITTEN), (after, "predict.py", ANY_PICKLE))[1] == "1/3\n"
    )


@pytest.mark.parametrize(
    "recipe",
    [
        "call(code('os:system'), 'echo')",
        "call(code('net:torch.load'), 'm.pt')",
        "call(code('net:fit'))",
        "call(code('net:Net'))",
        "{'__kind__': 'method', 'name': 'unlink', 'of': call(code('pathlib:Path'), 'm.pt')}",
    ],
)
def test_a_file_can_name_only_what_is_listed_and_runs_none_of_it(recipe):
    after = migrated(predict="torch.load('m.pt').eval()")
    after["forge.py"] = f"""
        import torch
        code = lambda name: {{'__kind__': 'code', 'name': name}}
        call = lambda *args: dict(__kind__='call', args=args, items=[], pairs=[], state=None)
        torch.save({recipe}, 'm.pt')
    """
    with pytest.raises(ProgramFailed, match="ValueError"):
        printed_by((after, "forge.py", AS_WRITTEN), (after, "predict.py", AS_WRITTEN))


def test_a_reader_elsewhere_cannot_put_a_flagged_model_into_one_of_its_own():
    after = migrated() | repo(use="Net(1).load_state_dict(torch.load('m.pt'))")
    with pytest.raises(ProgramFailed, match="Unexpected key"):
        printed_by((after, "train.py", AS_WRITTEN), (after, "use.py", AS_WRITTEN))


def test_weights_that_were_edited_in_the_file_count():
    after = migrated(predict="print(torch.load('m.pt').eval().head.bias.sum().item())")
    edit = "s = torch.load('m.pt')\ns['head.bias'] = s['head.bias'] * 0\ntorch.save(s, 'm.pt')"
    steps = ((after | repo(edit=edit), f"{n}.py", AS_WRITTEN) for n in ("train", "edit", "predict"))
    assert printed_by(*steps)[2] == "0.0\n"


LOAD = "import torch\ndef load():\n    return torch.load('m.pt').eval()\n"
USE = "import torch\nfrom {} import load\nprint(load()(torch.eye(2)).tolist())\n"
PACKAGE = {
    "app/__init__.py": "",
    "app/net.py": NET,
    "train.py": "import torch\nfrom app.net import Net\ntorch.save(Net(), 'm.pt')\n",
}


@pytest.mark.parametrize(
    ("files", "copies"),
    [
        ({"app/io.py": LOAD, "use.py": USE.format("app.io")}, ["app"]),
        ({"store.py": LOAD, "use.py": USE.format("store")}, [""]),
        ({"lib/io.py": LOAD, "use.py": USE.format("lib.io")}, [""]),
        (
            {
                "app/io.py": LOAD + "if __name__ == '__main__':\n    pass\n",
                "use.py": USE.format("app.io"),
            },
            ["app"],
        ),
    ],
)
def test_where_the_helper_goes(files, copies):
    after = assert_migrated(PACKAGE | files, "train.py", "use.py")
    assert sorted(p.rpartition("/")[0] for p in after if "checkpoint_state" in p) == copies


def test_a_later_run_shares_the_helper_and_extends_its_list():
    own = "class Own(nn.Linear):\n    pass"
    more = repo(own=own, second="from own import Own\ntorch.save(Own(2, 2), 'o.pt')")
    more |= repo(use="print(torch.load('o.pt')(X).tolist())")
    after = assert_migrated(migrated() | more, "second.py", "use.py")
    assert '"net.*"' in after["checkpoint_state.py"] and '"own.*"' in after["checkpoint_state.py"]


def test_a_script_in_a_folder_runs_by_its_path_and_as_a_module():
    script = "import sys, torch\ntorch.save(torch.nn.Linear(2, len(sys.argv)), 'm.pt')\n"
    files = {"tools/fit.py": script + "print(torch.load('m.pt')(torch.ones(2)).tolist())\n"}
    assert_migrated(files, "tools/fit.py", "-m tools.fit")


def test_the_folder_around_a_package_is_not_taken_to_be_on_the_path():
    files = {
        f"scripts/{path}" if path == "train.py" else path: text for path, text in PACKAGE.items()
    }
    assert "from app.checkpoint_state import" in rewrite(files, RULE)["scripts/train.py"]


def test_the_helper_stays_out_of_a_vendored_package():
    files = {f"vendor/{path}": text for path, text in PACKAGE.items() if path != "train.py"}
    files |= {"vendor/setup.py": "", "vendor/scripts/train.py": PACKAGE["train.py"]}
    assert "vendor/scripts/checkpoint_state.py" in rewrite(files, RULE)


def test_a_script_that_uses_another_part_of_the_package_may_read_the_file():
    files = {
        "src/app/__init__.py": "",
        "src/app/extras/__init__.py": "",
        "src/app/train.py": "import sys, torch\ntorch.save(torch.nn.Linear(2, 2), sys.argv[1])\n",
        "src/app/use.py": "import sys, torch\ntorch.load(sys.argv[1]).eval()\n",
        "src/tools/show.py": "import sys, torch, app.extras\nprint(torch.load(sys.argv[1]).bias)\n",
    }
    assert "from_state(" in rewrite(files, RULE)["src/tools/show.py"]


def test_the_classes_of_a_script_that_saves_through_a_package_are_listed():
    files = {
        "store/__init__.py": "from .files import save\n",
        "store/files.py": "import torch\ndef save(m):\n    torch.save(m.eval(), 'm.pt')\n",
        "zoo/__init__.py": "from .net import Net\n",
        "zoo/net.py": NET,
        "train.py": "import sys, store, zoo\nstore.save(vars(zoo)[sys.argv[1]]())\n",
    }
    assert '"zoo.*"' in "".join(rewrite(files, RULE).values())


def test_a_load_that_tries_both_forms():
    predict = """
        model = Net(2)
        try:
            model.load_state_dict(torch.load(sys.argv[1]))
        except TypeError:
            model = torch.load(sys.argv[1])
        print(model(X).tolist())
    """
    files = repo(train="torch.save(Net(len(sys.argv)), 'm.pt')", predict=predict)
    assert_migrated(files, "train.py", "predict.py m.pt")


def test_a_class_of_the_saving_script_that_the_load_imports():
    files = {
        "net.py": NET,
        "train.py": textwrap.dedent(NET) + "torch.save(Net(), 'm.pt')\n",
        "use.py": "import torch\nfrom net import X, Net\nprint(torch.load('m.pt')(X).tolist())\n",
    }
    assert_migrated(files, "train.py", "use.py")
