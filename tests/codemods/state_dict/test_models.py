"""Migrations of a model, each run before and after."""

import textwrap

import pytest

from support.checkpoints import assert_migrated
from support.small_net import HEADER, NET, repo

TRAIN = "model = Net(4)\nfit(model)\ntorch.save(model, 'm.pt')\n"
PREDICT = "model = torch.load('m.pt')\nprint(model(X).tolist())\n"


@pytest.mark.parametrize(
    "predict",
    [
        PREDICT,
        "print(torch.load('m.pt').eval()(X).tolist())",
        "with open('m.pt', 'rb') as f:\n    m = torch.load(f).to('cpu')\nprint(m(X).tolist())",
        "nets = [torch.load(p) for p in ['m.pt', 'm.pt']]\nprint([n(X).tolist() for n in nets])",
        "m = nn.DataParallel(torch.load('m.pt'))\nprint(m(X).tolist())",
        "m = Net(4)\nm.load_state_dict(torch.load('m.pt').state_dict())\nprint(m(X).tolist())",
        "old = torch.load('m.pt')\nprint(sorted(old.state_dict()))",
        "m = Net(4)\nm.eval()\nm = torch.load('m.pt')\nprint(m(X).tolist())",
        "m = Net(7)\nm = torch.load('m.pt')\nprint(m(X).tolist())",
        "m = None\nif os.path.exists('m.pt'):\n    m = torch.load('m.pt')\nprint(m(X).tolist())",
        "torch.manual_seed(1)\nm = torch.load('m.pt')\nprint(m(torch.randn(3, 2)).tolist())",
        "import pathlib\nm = torch.load(pathlib.Path('.') / 'm.pt')\nprint(m.head.weight.tolist())",
        "from torch import load as read\nm = read(f='m.pt')\nprint(m(X).tolist())",
        "print(torch.load('m.pt'))",
        """
        def load(path):
            model = torch.load(path, map_location='cpu')
            model.eval()
            return model
        print(load('m.pt')(X).tolist())
        """,
        """
        class Service:
            def __init__(self, path):
                self.net = torch.load(path)
            def run(self):
                return self.net(X).tolist()
        print(Service('m.pt').run())
        """,
    ],
)
def test_a_load_in_another_script(predict):
    assert_migrated(repo(train=TRAIN, predict=predict), "train.py", "predict.py")


@pytest.mark.parametrize(
    "train",
    [
        "W = 2 + 2\nmodel = Net(width=W)\nfit(model)\ntorch.save(obj=model, f='m.pt')",
        "model = Net(4).to('cpu')\nfit(model)\nwith open('m.pt', 'wb') as f:\n"
        "    torch.save(model.cpu(), f)",
        "model = nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 1))\n"
        "torch.save(model, 'm.pt')",
        "first = nn.Linear(2, 3)\nmodel = nn.Sequential(first, Critic() if 0 else nn.Tanh())\n"
        "torch.save(model, 'm.pt')",
        "model = nn.DataParallel(Net(4))\nfit(model)\ntorch.save(model, 'm.pt')",
        "model = nn.DataParallel(Net(4))\nfit(model)\ntorch.save(model.module, 'm.pt')",
        "model = Net(4)\nmodel.eval()\ntorch.save(model, 'm.pt')\nmodel.train()",
        "model = Net(4)\nmodel.eval()\nmodel.train()\ntorch.save(model, 'm.pt')\nmodel.eval()",
        "model = Net(4)\ntorch.save(model.eval(), 'm.pt')",
        "model = Net(4)\nmodel.head = nn.Linear(model.head.in_features, 5)\nfit(model)\n"
        "torch.save(model, 'm.pt')",
        "model = Net(4)\ntorch.save(model, 'tmp.pt')\nos.replace('tmp.pt', 'm.pt')",
        "import pathlib\nmodel, first = Net(4), pathlib.Path('m.tmp')\ntorch.save(model, first)\n"
        "first.rename('m.pt')",
        "model = Net(4)\nfor n in range(2):\n    fit(model)\n    torch.save(model, 'm.pt')\n"
        "    torch.save(model, 'm_%d.pt' % n)\ntorch.save(model, 'm.pt')",
        """
        model, best = Net(4), None
        for epoch in range(3):
            fit(model)
            if epoch == 1:
                best = copy.deepcopy(model)
        torch.save(best, 'm.pt')
        """,
        """
        def check(net):
            net.eval()
        model, critic = Net(4), Critic()
        check(model)
        model.train()
        check(critic)
        torch.save(model, 'm.pt')
        """,
        """
        def build(width):
            return Net(width * 2)
        def main(width=2):
            model = build(width)
            fit(model)
            torch.save(model, 'm.pt')
        main()
        """,
        """
        def keep(thing, name):
            torch.save(thing, os.path.join('.', name + '.pt'))
        keep(Net(4), 'm')
        keep({'loss': 1}, 'log')
        """,
        """
        class Trainer:
            def __init__(self):
                self.model = Net(4)
            def save(self):
                torch.save(self.model, f'{os.curdir}/m.pt')
        trainer = Trainer()
        fit(trainer.model)
        trainer.save()
        """,
    ],
)
def test_a_save(train):
    assert_migrated(repo(train=train, predict=PREDICT), "train.py", "predict.py")


@pytest.mark.parametrize(
    "setup",
    [
        "model = Net(2).double()",
        "model = Net(2)\nmodel = model.to(torch.float64)",
        "model = Net(2)\nfor p in model.body.parameters():\n    p.requires_grad = False",
        "model = Net(2)\nmodel.body.requires_grad_(False)",
        "model = Net(2)\nmodel.head.weight = model.body.weight",
        "model = Net(2)\nmodel.norm.momentum = 0.5",
    ],
)
def test_the_setup_is_carried(setup):
    predict = """
        model = torch.load('m.pt')
        print([(n, p.dtype, p.requires_grad, p.tolist()) for n, p in model.named_parameters()])
        print(model.norm.momentum)
    """
    files = repo(train=f"{setup}\ntorch.save(model, 'm.pt')", predict=predict)
    assert_migrated(files, "train.py", "predict.py")


RESUME = "if os.path.exists('m.pt'):\n    model = torch.load('m.pt')\n"
STEP = "fit(model)\nprint(model(X).tolist())\ntorch.save(model, 'm.pt')\n"


@pytest.mark.parametrize(
    "train",
    [
        f"model = Net(4)\n{RESUME}{STEP}",
        f"model = Net(len(sys.argv) + 2)\n{RESUME}{STEP}",
        f"torch.manual_seed(0)\n{RESUME}else:\n    model = Net(4)\nprint(torch.rand(1))\n{STEP}",
        f"width = len(sys.argv)\n{RESUME}else:\n    model = Net(width + 1)\n{STEP}",
        f"model = nn.DataParallel(Net(4))\n{RESUME}{STEP}",
        f"model = Net(4)\nif len(sys.argv):\n    model = nn.DataParallel(model)\n{RESUME}{STEP}",
        f"model = Net(4)\nmodel.body.requires_grad_(False)\n{RESUME}{STEP}",
        f"model = nn.Linear(2, 2)\n{RESUME}print(model.bias.dtype)\nfor p in model.parameters():\n"
        "    p.data = p.data.half()\ntorch.save(model, 'm.pt')",
        f"model = Net(4)\n{RESUME}fit(model)\nprint(model(X).tolist())\n"
        "model.eval()\ntorch.save(model, 'm.pt')".replace("fit(model)", "model.train()"),
        # Whatever held the model before the load must go on holding the old one.
        f"model = Net(4)\nstart = model\n{RESUME}print(start(X).tolist())\n{STEP}",
        f"start = Net(4)\nmodel = start\n{RESUME}print(start(X).tolist())\n{STEP}",
        f"model = Net(4)\nall = []\nall.append(model)\n{RESUME}print(all[0](X).tolist())\n{STEP}",
        f"model = Net(4)\nw = model.state_dict()\n{RESUME}print(w['head.bias'].tolist())\n{STEP}",
        f"model = Net(4)\nw = model.head.bias\n{RESUME}print(w.tolist())\n{STEP}",
        f"model = Net(4)\nsgd = torch.optim.SGD(model.parameters(), lr=1)\n{RESUME}"
        f"fit(model, sgd)\n{STEP}",
        """
        def resume(net):
            if os.path.exists('m.pt'):
                net = torch.load('m.pt')
            return net
        fresh = Net(4)
        model = resume(fresh)
        print(fresh(X).tolist(), model(X).tolist())
        torch.save(model, 'm.pt')
        """,
        """
        model = Net(4)
        try:
            model = torch.load('m.pt').to('cpu')  # if there is one
        except FileNotFoundError:
            print('from scratch')
        fit(model)
        print(model(X).tolist())
        torch.save(model, 'm.pt')
        """,
        """
        class Trainer:
            def __init__(self):
                self.model = Net(4)
            def load(self, path):
                self.model = torch.load(path)
            def save(self, path):
                torch.save(self.model, path)
        trainer = Trainer()
        if os.path.exists('m.pt'):
            trainer.load('m.pt')
        fit(trainer.model)
        print(trainer.model(X).tolist())
        trainer.save('m.pt')
        """,
    ],
)
def test_resuming(train):
    assert_migrated(repo(train=train), "train.py", "train.py", "train.py")


def test_the_best_model_of_this_run_is_read_back_whatever_the_flags():
    train = """
        model = nn.Sequential(Net(), nn.Dropout(len(sys.argv) / 10))
        sgd = torch.optim.SGD(model.parameters(), lr=0.1)
        for epoch in range(3):
            model.train()
            fit(model, sgd)
            model.eval()
            if epoch == 1:
                with open('best.pt', 'wb') as f:
                    torch.save(model, f)
        with open('best.pt', 'rb') as f:
            model = torch.load(f)
        print(model(X).tolist())
    """
    assert_migrated(repo(train=train), "train.py")


def test_this_run_builds_a_second_model_from_its_own_flags():
    train = """
        slope = len(sys.argv) / 10
        model = nn.Sequential(Net(), nn.LeakyReLU(slope))
        torch.save(model, 'best.pt')
        fit(model)
        best = torch.load('best.pt')
        print(best(X).tolist(), model(X).tolist())
    """
    assert_migrated(repo(train=train), "train.py")


def test_rolling_back_leaves_no_gradients():
    train = """
        model = Net()
        torch.save(model, 'm.pt')
        model(X).pow(2).sum().backward()
        model = torch.load('m.pt')
        model(X).pow(2).sum().backward()
        print(model.head.weight.grad.tolist())
    """
    assert_migrated(repo(train=train), "train.py")


def test_one_helper_saves_and_one_loads_two_networks():
    store = """
        def save(net, name):
            torch.save(net, '{}.pt'.format(name))
        def load(name):
            return torch.load('{}.pt'.format(name))
    """
    files = repo(
        store=store,
        train="from store import save\nsave(Net(5), 'g')\nsave(Critic(), 'd')",
        predict="from store import load\ng = load('g')\nd = load('d')\nprint(d(g(X)).tolist())",
    )
    assert_migrated(files, "train.py", "predict.py")


def test_a_load_helper_for_one_network_restores_it_itself():
    files = repo(
        store="def load(path):\n    return torch.load(path)",
        train=TRAIN,
        predict="from store import load\nprint(load(sys.argv[1])(X).tolist())",
    )
    after = assert_migrated(files, "train.py", "predict.py m.pt")
    assert after["predict.py"] == files["predict.py"]


def test_a_model_that_saves_itself():
    net = """
        class Own(nn.Module):
            def __init__(self, n):
                super().__init__()
                self.layers = nn.ModuleList([nn.Linear(2, 2) for _ in range(n)])
            def save(self, path):
                torch.save(self, path)
            @staticmethod
            def load(path):
                return torch.load(path)
    """
    files = repo(
        own=net,
        train="from own import Own\nOwn(2).save('m.pt')",
        predict="from own import Own\nprint(Own.load('m.pt').layers[1](X).tolist())",
    )
    assert_migrated(files, "train.py", "predict.py")


def test_a_part_of_a_model():
    files = repo(train="model = Net(4)\nfit(model)\ntorch.save(model.body, 'm.pt')", use=PREDICT)
    assert_migrated(files, "train.py", "use.py")


def test_fine_tuning_what_another_script_saved():
    files = repo(
        train=TRAIN,
        tune="model = torch.load('m.pt')\nfit(model)\ntorch.save(model, 'tuned.pt')",
        predict="model = torch.load(sys.argv[1])\nprint(model(X).tolist())",
    )
    assert_migrated(files, "train.py", "tune.py", "predict.py tuned.pt", "predict.py m.pt")


def test_a_class_in_a_package():
    files = {
        "app/__init__.py": "",
        "app/net.py": NET,
        "app/config.py": "WIDTH = 5\n",
        "train.py": """
            import torch
            from app import config, net
            torch.save(net.Net(config.WIDTH), 'm.pt')
        """,
        "predict.py": "import torch\nprint(torch.load('m.pt')(torch.eye(2)).tolist())\n",
    }
    assert_migrated(files, "train.py", "predict.py")


def test_a_class_that_is_found_through_a_path_edit():
    files = {
        "lib/net.py": NET,
        "train.py": "import sys, torch\nsys.path.append('lib')\nfrom net import Net\n"
        "torch.save(Net(), 'm.pt')\n",
        "predict.py": "import sys, torch\nsys.path.append('lib')\n"
        "print(torch.load('m.pt')(torch.eye(2)).tolist())\n",
    }
    assert_migrated(files, "train.py", "predict.py")


def test_keys_keep_the_prefix_that_a_load_expects():
    files = repo(
        train="torch.save(nn.DataParallel(Net()), 'm.pt')",
        predict="""
            model = nn.DataParallel(Net())
            model.load_state_dict(torch.load('m.pt').state_dict(), strict=False)
            print(model(X).tolist())
        """,
    )
    assert_migrated(files, "train.py", "predict.py")


@pytest.mark.parametrize(
    "train",
    [
        f"model = Net(4)\n{RESUME}{STEP}",
        f"model = Net(4)\n{STEP}fit(model)\nlast = model.state_dict()\n"
        "model = torch.load('m.pt')\nprint(model(X), last)",
    ],
)
def test_a_load_overwrites_nothing_of_the_model_at_hand(train):
    assert_migrated(repo(train=train), "train.py", "train.py")


@pytest.mark.parametrize(
    "use", ["net.eval()\ntorch.save(net(X), 'out.pt')\nprint(net(X))", "print(net)"]
)
def test_a_tool_in_another_folder(use):
    tool = f"import sys, torch\nX = torch.ones(2)\nnet = torch.load(sys.argv[1])\n{use}\n"
    train = "import torch\ntorch.save(torch.nn.Linear(2, 1), 'm.pt')\n"
    files = {"training/train.py": train, "tools/show.py": tool}
    assert_migrated(files, "training/train.py", "tools/show.py m.pt")


def test_a_class_that_the_reader_imports_by_another_name():
    train = textwrap.dedent(NET).replace("Critic", "Old") + "torch.save(Old(), 'm.pt')\n"
    files = repo(predict=f"Old = Critic\n{PREDICT}") | {"train.py": train}
    assert_migrated(files, "train.py", "predict.py")


def test_an_array_keeps_its_order():
    train = (
        "import numpy\nmodel = Net()\nmodel.table = numpy.eye(2, 3).T\ntorch.save(model, 'm.pt')"
    )
    predict = "table = torch.load('m.pt').eval().table\nprint(table, table.strides)"
    assert_migrated(repo(train=train, predict=predict), "train.py", "predict.py")


def test_tabs_and_crlf():
    step = STEP.replace("fit(model)\n", "")
    train = f"model = nn.Linear(2, 2)\n{RESUME}{step}".replace("    ", "\t")
    files = {"net.py": NET, "train.py": (HEADER + train).replace("\n", "\r\n").encode()}
    after = assert_migrated(files, "train.py", "train.py")["train.py"]
    assert "\tmodel = from_state(" in after
    assert "\n" not in after.replace("\r\n", "")


OPTIMIZING = """
    model = Net(4)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    scaler = torch.amp.GradScaler('cpu', growth_interval=1)
"""
RESTORING = """
    model = state['model']
    optimizer = state['optimizer']  # with its moments
    scheduler = state['scheduler']
    scaler = state['scaler']
"""
EPOCH = """
optimizer.zero_grad()
scaler.scale(model(X).pow(2).mean()).backward()
scaler.step(optimizer)
scaler.update()
scheduler.step()
print(model(X).tolist(), scheduler.get_last_lr(), scaler.get_scale())
state = dict(model=model, optimizer=optimizer)
state['scheduler'] = scheduler
state.update({'scaler': scaler})
torch.save(state, 'all.pt')
"""
LOAD_ALL = "if os.path.exists('all.pt'):\n    state = torch.load('all.pt')"
ONE_CYCLE = OPTIMIZING.replace("ExponentialLR(optimizer, 0.5)", "OneCycleLR(optimizer, 1, 9)")
APART = RESTORING.replace("    sch", "    print('resuming')\n    sch")


@pytest.mark.parametrize(
    "start",
    [
        textwrap.dedent(OPTIMIZING) + LOAD_ALL + RESTORING,
        LOAD_ALL + RESTORING + "else:" + OPTIMIZING,
        LOAD_ALL + RESTORING + "else:" + ONE_CYCLE,
        LOAD_ALL + APART + "else:" + ONE_CYCLE,
        textwrap.dedent(OPTIMIZING) + LOAD_ALL + RESTORING.replace("['model']", ".get('model')"),
        textwrap.dedent(OPTIMIZING) + LOAD_ALL + RESTORING.replace("l']", "l'].to('cpu')"),
        textwrap.dedent(OPTIMIZING)
        + LOAD_ALL
        + "\n    model, optimizer = state['model'], state['optimizer']"
        + "\n    scheduler, scaler = state['scheduler'], state['scaler']\n",
        textwrap.dedent(OPTIMIZING)
        + LOAD_ALL
        + "".join(
            f"\n    {name}.load_state_dict(state['{name}'].state_dict())"
            for name in ("model", "optimizer", "scheduler", "scaler")
        ),
    ],
)
def test_a_whole_training_state(start):
    assert_migrated(repo(train=start + EPOCH), "train.py", "train.py", "train.py")


def test_a_tuple_of_model_and_optimizer():
    train = """
        if os.path.exists('m.pt'):
            model, optimizer, epoch = torch.load('m.pt')
        else:
            model, epoch = Net(), 0
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
        fit(model, optimizer)
        print(epoch, model(X).tolist())
        torch.save((model, optimizer, epoch + 1), 'm.pt')
    """
    assert_migrated(repo(train=train), "train.py", "train.py", "train.py")


def test_a_subscripted_load_beside_an_optional_entry():
    files = repo(
        train="""
            critic = Critic() if len(sys.argv) > 1 else None
            torch.save({'net': Net(), 'critic': critic, 'epoch': 3}, 'all.pt')
        """,
        predict="""
            print(torch.load('all.pt')['net'](X).tolist())
            critic = torch.load('all.pt')['critic']
            print(critic and critic(X).tolist())
        """,
    )
    assert_migrated(files, "train.py", "predict.py", "train.py --critic", "predict.py")
