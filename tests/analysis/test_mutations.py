"""What counts as a change to a global."""

import pytest

from support.trees import project_of

BASE = """import torch
class Base(torch.autograd.Function):
    seen = []
    def __init__(self):
        self.size = 1
    @classmethod
    def note(cls):
        cls.seen.append(1)
def use(other, x):
    {}
"""


@pytest.mark.parametrize(
    ("code", "is_changed"),
    [
        ("Base.__init__(other)", False),
        ("Base.apply(x).clamp_(0, 1)", False),
        ("Base.note()", True),
        ("Base.size = 2", True),
    ],
)
def test_a_class(code, is_changed):
    project = project_of(BASE.format(code))
    changes = project.mutations.of_global(project.modules["train.py"], "Base").so_far
    assert any(each.is_certain and not each.is_binding for each in changes) == is_changed
