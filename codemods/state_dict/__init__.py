"""Checkpoints that pickle whole objects become state_dicts, together with every load of them."""

from fixit_pickle.engine.rule import Rule

from .find import check

_BEFORE = """\
import sys

import torch

model = torch.nn.Linear(4, 2)
if "--resume" in sys.argv:
    model = torch.load("model.pt")
print(model(torch.ones(4)))
torch.save(model, "model.pt")
"""
_AFTER = """\
import sys

import torch
from checkpoint_state import from_state, to_state

model = torch.nn.Linear(4, 2)
if "--resume" in sys.argv:
    model = from_state(torch.load("model.pt"))
print(model(torch.ones(4)))
torch.save(to_state(model, bare=True), "model.pt")
"""

RULE = Rule(
    name="state-dict",
    summary="Save and load a state_dict in place of a whole model, optimizer or average.",
    check=check,
    subject="Save state_dicts, not whole objects",
    # After the rules that make what a model holds picklable.
    order=60,
    errors=(
        "_pickle.UnpicklingError: Weights only load failed.",
        "TypeError: cannot pickle 'weakref.ReferenceType' object",
        "TypeError: cannot pickle 'weakref' object",
        "AttributeError: 'collections.OrderedDict' object has no attribute 'eval'",
    ),
    before=_BEFORE,
    after=_AFTER,
)
