"""A `__getattr__` is guarded exactly when it really breaks unpickling."""

import pickle
import sys
import textwrap
import types

import pytest

from support.epochs import program
from support.programs import assert_repaired
from support.trees import findings, rewrite

RULE = "stored-value"
WRAPPER = """\
import pickle

FORWARDED = ("count", "index")


class Wrapper:
    def __init__(self, inner):
        self.inner = inner

    @property
    def target(self):
        return self.inner

    def __getattr__(self, name):
{body}


def round_trip():
    return pickle.loads(pickle.dumps(Wrapper([1, 1]))).count(1)
"""
FORWARD = "return getattr(self.inner, name)"
BODIES = [
    FORWARD,
    f'"""Forward the rest."""\n{FORWARD}',
    "return getattr(self.target, name)",
    "return getattr(self.__dict__['inner'], name)",
    "return self.inner.__getattribute__(name)",
    "return getattr(getattr(self, 'inner'), name)",
    "return getattr(object.__getattribute__(self, 'inner'), name)",
    "return getattr(self.__dict__.get('inner'), name)",
    f"if name in self.__dict__:\n    return getattr(self, name)\n{FORWARD}",
    f"if hasattr(self.inner, name):\n    {FORWARD}\nraise AttributeError(name)",
    f"if not hasattr(self, 'inner'):\n    raise AttributeError(name)\n{FORWARD}",
    f"try:\n    {FORWARD}\nexcept AttributeError:\n    raise AttributeError(name)",
    f"try:\n    return super().__getattr__(name)\nexcept AttributeError:\n    {FORWARD}",
    f"if name == 'size':\n    return 2\n{FORWARD}",
    f"if name == 'inner':\n    raise AttributeError(name)\n{FORWARD}",
    f"if name == '__setstate__':\n    raise AttributeError(name)\n{FORWARD}",
    f"if name.startswith('_'):\n    raise AttributeError(name)\n{FORWARD}",
    f"if name[:2] == '__':\n    raise AttributeError(name)\n{FORWARD}",
    f"if 'inner' not in vars(self):\n    raise AttributeError(name)\n{FORWARD}",
    f"if name in FORWARDED:\n    {FORWARD}\nraise AttributeError(name)",
    f"if name != 'inner' and hasattr(self.inner, name):\n    {FORWARD}\nraise AttributeError",
]


def round_trips(source, monkeypatch):
    module = types.ModuleType("wrapped")
    monkeypatch.setitem(sys.modules, "wrapped", module)
    exec(source, vars(module))
    try:
        return module.round_trip() == 2
    except (RecursionError, KeyError, pickle.PickleError):
        return False


@pytest.mark.parametrize("body", BODIES)
def test_agrees_with_pickle(body, monkeypatch):
    source = WRAPPER.format(body=textwrap.indent(body, " " * 8))
    assert bool(findings(source, RULE)) != round_trips(source, monkeypatch)
    assert round_trips(rewrite(source, RULE)["train.py"], monkeypatch)


def test_an_inherited_hook_in_a_worker():
    source = """
        class Proxy:
            def __getattr__(self, attr):
                return getattr(self.inner, attr)

        class Data(Proxy):
            def __init__(self):
                self.inner = "abc"

            def __iter__(self):
                yield self.upper()
    """
    assert_repaired(program(source), RULE)


@pytest.mark.parametrize(
    ("base", "method"),
    [("torch.nn.Module", "forward"), ("torch.utils.data.Dataset", "__setstate__")],
)
def test_a_class_that_has_setstate_is_never_asked(base, method):
    source = f"""
        import pickle, torch

        class Wrapper({base}):
            def {method}(self, x):
                pass

            def __getattr__(self, name):
                return getattr(self.inner, name)

        pickle.dumps(Wrapper())
    """
    assert findings(source, RULE) == []
