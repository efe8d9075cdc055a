"""Moving averages, --trust-checkpoints, and what else spoils a checkpoint."""

import sys
import types

from fixit_pickle.engine import plan
from fixit_pickle.source.settings import Settings
from support.checkpoints import AS_WRITTEN, RULE, WEIGHTS_ONLY, assert_migrated, printed_by
from support.trees import as_files, assert_untouched, findings, rewrite, temporary_tree

AVERAGED = """
    import os
    import torch
    from torch_ema import ExponentialMovingAverage

    model = torch.nn.Linear(1, 1, bias=False)
    model.weight.data.zero_()
    ema = ExponentialMovingAverage(model.parameters(), decay=0.5, use_num_updates=False)
    if os.path.exists('ema.pt'):
        ema = torch.load('ema.pt')
    model.weight.data += 8
    ema.update()
    print(ema.shadow_params[0].item())
    torch.save(ema, 'ema.pt')
"""
FROM_ELSEWHERE = "import torch\nprint(torch.load('downloaded.bin').state_dict())\n"
WITH_FLAGS = """
    import argparse
    import torch

    args = argparse.ArgumentParser().parse_args([])
    torch.save({'args': args, 'epoch': 1}, 'run.pt')
    print(torch.load('run.pt')['epoch'])
"""


def commits(files, **settings):
    with temporary_tree(files) as root:
        return plan.make_plan(root, Settings(select=(RULE,), **settings)).commits


def test_an_average_that_knows_its_parameters_is_loaded_into_itself():
    after = rewrite(AVERAGED, RULE)
    assert "ema.load_state_dict(torch.load('ema.pt'))" in after["train.py"]
    assert printed_by(*[(after, "train.py", AS_WRITTEN)] * 2) == ["4.0\n", "6.0\n"]


def test_trust_is_a_commit_of_its_own_and_never_the_default():
    files = (
        "import torch\ntorch.load('sgd.bin').step()\n"
        + "torch.save(torch.nn.Linear(1, 1), 'm.pt')\n"
    )
    subjects = [commit.subject.split()[0] for commit in commits(files, trust_checkpoints=True)]
    assert subjects == ["Save", "Trust"]
    after = rewrite(files, RULE)
    assert "weights_only" not in after["train.py"]
    assert any("--trust-checkpoints" in f.advice for f in findings(after, RULE))


def test_the_trusted_load_suits_a_torch_without_the_keyword(monkeypatch, capsys):
    def load(f, map_location=None, **pickle_load_args):
        return types.SimpleNamespace(state_dict=lambda: pickle_load_args)

    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(load=load))
    text = rewrite(FROM_ELSEWHERE, RULE, trust_checkpoints=True)["train.py"]
    exec(text, {})
    assert capsys.readouterr().out == "{}\n"


def test_a_namespace_is_reported_only_where_a_load_refuses_it():
    (found,) = findings(WITH_FLAGS, RULE)
    assert "argparse Namespace" in found.message
    assert "to_state(" in rewrite(WITH_FLAGS, RULE)["train.py"]
    assert_migrated(WITH_FLAGS.replace("['epoch']", "['args']"), "train.py", "train.py")
    assert_untouched(WITH_FLAGS.replace("load('run.pt'", "load('run.pt', weights_only=False"), RULE)
    assert_untouched(WITH_FLAGS.replace("': args", "': vars(args)"), RULE)


def test_an_explicit_weights_only_is_not_overridden():
    files = FROM_ELSEWHERE.replace(".bin'", ".bin', weights_only=True")
    assert rewrite(files, RULE, trust_checkpoints=True) == as_files(files)


def test_the_commit_says_how_to_read_the_file():
    (commit,) = commits("import torch\ntorch.save(torch.nn.Linear(1, 1), 'm.pt')\n")
    assert "A reader elsewhere needs" in " ".join(commit.message.split())


def test_a_half_migrated_pair():
    start = "import torch\nmodel = torch.nn.Linear(1, 1)\n"
    stale_load = start + "torch.save(model.state_dict(), 'm.pt')\ntorch.load('m.pt').eval()\n"
    (found,) = findings(stale_load, RULE)
    assert "saves a state_dict" in found.message
    stale_save = start + "torch.save(model, 'm.pt')\nmodel.load_state_dict(torch.load('m.pt'))\n"
    assert rewrite(stale_save, RULE)["train.py"] == stale_save.replace("l, '", "l.state_dict(), '")


def test_an_iterator():
    (found,) = findings("import torch\ntorch.save({'n': (n for n in 'ab')}, 'm.pt')\n", RULE)
    assert "iterator" in found.message


def test_a_class_of_main_that_another_script_loads():
    files = {
        "train.py": "import torch\nclass Vocab:\n    pass\ntorch.save({'v': Vocab()}, 'v.pt')\n",
        "use.py": "import torch\nprint(torch.load('v.pt', weights_only=False)['v'])\n",
    }
    (found,) = findings(files, RULE)
    assert "`__main__.Vocab`" in found.message and not found.fixable
    files["train.py"] = files["train.py"].replace(
        "torch.s", "if __name__ == '__main__':\n    torch.s"
    )
    after = rewrite(files, RULE)
    assert "Vocab" in printed_by((files, "train.py", AS_WRITTEN), (after, "use.py", AS_WRITTEN))[1]


def test_a_lambda_in_a_model_is_hoisted_and_listed():
    train = """
        import torch

        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.double = lambda x: 2 * x
                self.calls = 0

            def forward(self, x):
                self.calls += 1
                return self.calls

        model = Net()
        model(1)
        torch.save(model, 'm.pt')
        print(torch.load('m.pt', weights_only=False)(1))
    """
    after = rewrite(train, RULE, "local-callable")
    assert printed_by((after, "train.py", WEIGHTS_ONLY)) == ["2\n"]


def test_a_model_that_is_loaded_whole_and_saved_again():
    text = "import torch\nmodel = torch.load('m.pt')\nmodel.train()\ntorch.save(model, 'm.pt')\n"
    after = rewrite(text, RULE)["train.py"]
    assert "from_state(torch.load(" in after and "torch.save(to_state(model)" in after


def test_an_average_that_is_read_twice():
    train = """
        import torch
        from torch_ema import ExponentialMovingAverage

        weight = torch.nn.Parameter(torch.ones(1))
        ema = ExponentialMovingAverage([weight], decay=0.5, use_num_updates=False)
        torch.save({'ema': ema}, 'all.pt')
        state = torch.load('all.pt')
        weight.data += 2
        state['ema'].update([weight])
        state['ema'].copy_to([weight])
        print(weight.item())
    """
    assert printed_by((rewrite(train, RULE), "train.py", AS_WRITTEN)) == ["2.0\n"]


def test_a_load_into_a_global_that_was_a_module():
    files = {
        "model.py": "import torch\nclass Net(torch.nn.Module):\n    pass\n",
        "train.py": """
            import sys
            import torch
            import model

            def load(path):
                global model, step
                model, step = torch.load(path)

            model = model.Net()
            model.note = sys.argv[2]
            load(sys.argv[1])
            model.train()
            torch.save([model, 1], sys.argv[1])
        """,
    }
    assert "from_state(torch.load(path))" in rewrite(files, RULE)["train.py"]
