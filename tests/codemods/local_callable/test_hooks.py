"""A model is pickled with its hooks."""

import pytest

from support.programs import assert_repaired
from support.trees import assert_untouched, rewrite

PROGRAM = """
import copy
import torch
from torch import nn
class Net(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.body = nn.Sequential(nn.ReLU(), nn.Identity())
        def keep(module, inputs, output):
            self.features.append(output * scale)
        {inside}
    def forward(self, x):
        self.features = []
        return self.body(x), self.features
def work(model):
    print(model(torch.ones(2)), flush=True)
def main(shift):
    model = {model}
    {outside}
    process = torch.multiprocessing.Process(target=work, args=(model,))
    process.start()
    process.join()
    assert process.exitcode == 0
if __name__ == "__main__":
    main(4)
"""
KEEP = "self.body[-1].register_forward_hook(keep)"
SHIFT = "register_forward_pre_hook(lambda module, inputs: inputs[0] + shift)"


def program(inside="pass", outside="pass", model="Net(3)"):
    return PROGRAM.format(inside=inside, outside=outside, model=model)


@pytest.mark.parametrize(
    "files",
    [
        program(inside=KEEP),
        program(outside=f"model.body[0].{SHIFT}"),
        program(outside=f"model.{SHIFT}", model="nn.ReLU()"),
    ],
)
def test_a_hook_reaches_workers_with_its_model(files):
    assert_repaired(files, "local-callable")


@pytest.mark.parametrize(
    "outside", [f"handle = model.{SHIFT}; handle.remove()", f"other = Net(1); other.{SHIFT}"]
)
def test_one_that_is_removed_or_on_another_model_stays(outside):
    assert_untouched(program(outside=outside), "local-callable")


def test_the_hook_of_a_deep_copy_reports_to_the_original():
    assert "_SharedPartial(" in rewrite(program(KEEP, "best = copy.deepcopy(model)"))["train.py"]
    collect = "model.register_forward_hook(lambda *call: seen.append(call))"
    outside = f"seen = []; {collect}; best = copy.deepcopy(model)"
    assert "_SharedPartial(" in rewrite(program(outside=outside))["train.py"]
