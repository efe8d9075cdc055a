"""The names and the parameters in the table, against the libraries that are installed."""

import contextlib
import inspect
import sys

import pytest

from fixit_pickle.analysis.library import boundaries
from fixit_pickle.analysis.library.names import ALIASES
from support.libraries import CALLS, FAMILIES, LIBRARY, MADE_BY, load, resolve

pytestmark = pytest.mark.filterwarnings("ignore")
DATALOADER = boundaries.DATALOADER
# Where the `*args` and `**kwargs` of a call go.
FORWARDS = {
    **{name: DATALOADER for name in CALLS if name.startswith(("torch_geometric.loader", "dgl."))},
    **dict.fromkeys(("monai.data.DataLoader", "monai.data.ThreadDataLoader"), DATALOADER),
    "webdataset.WebLoader": DATALOADER,
    "hydra.utils.instantiate": DATALOADER,
}
UNLISTED_KEYWORDS = {
    # Releases that are still in use have it.
    "pytorch_lightning.Trainer": {"distributed_backend"},
    # Its signature is rewritten, and hides the `**kwargs` that take these.
    "fastai.ImageDataLoaders.from_name_re": {"item_tfms", "batch_tfms"},
}
FORMER_SPELLINGS = (
    "anndata.read",
    "mmcv.track_parallel_progress",
    "cPickle",
    "tensorpack.prefetch",
    "sklearn.externals.joblib",
    "pytorch_lightning.lightning",
)
# Nobody passes more than this many arguments by position.
SPELT_OUT = 6
# Its parameters have changed places between releases.
NO_POSITIONS = ("trl.DPOTrainer",)


def slots_of(call):
    found = [call.variant[0]] if call.variant else []
    if boundary := call.boundary:
        found += [*boundary.sends, boundary.workers, boundary.pickle_module]
        found += (condition.slot for condition in boundary.only_if)
        found += (slot for c in boundary.callbacks for slot in (c.function, c.args, c.kwargs))
    return {slot for slot in found if slot and (slot.keyword or slot.position is not None)}


def parameters(name, real=None):
    """The names by position, whether more may follow, and the keywords."""
    every = list(inspect.signature(real or resolve(name)).parameters.values())
    every = every[1:] if "()." in name else every
    positional = [p.name for p in every if p.kind <= p.POSITIONAL_OR_KEYWORD]
    keywords = {p.name for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    has_rest = any(p.kind is p.VAR_POSITIONAL for p in every)
    if name in FORWARDS and any(p.kind is p.VAR_KEYWORD for p in every):
        inner, _, more = parameters(FORWARDS[name])
        return positional or inner, has_rest, keywords | more
    return positional, has_rest, keywords | UNLISTED_KEYWORDS.get(name, set())


def assert_agrees(name, slots, real=None):
    positional, has_rest, keywords = parameters(name, real)
    for position, keyword, _ in slots:
        assert keyword in {None, *keywords}
        if position is None:
            assert keyword not in positional[:SPELT_OUT] or name in NO_POSITIONS
        elif position < len(positional):
            assert keyword in (None, positional[position]), position
        else:
            assert has_rest and not keyword


@pytest.mark.parametrize("name", sorted(CALLS))
def test_an_entry_names_something_callable(name):
    assert LIBRARY.canonical(name) == name
    assert callable(resolve(name))


@pytest.mark.parametrize("name", [name for name, call in CALLS.items() if slots_of(call)])
def test_its_slots_are_real_parameters(name):
    assert_agrees(name, slots_of(CALLS[name]))


@pytest.mark.parametrize("name", [name for name, call in CALLS.items() if call.drops])
def test_what_it_drops_are_real_keywords(name):
    assert set(CALLS[name].drops) <= parameters(MADE_BY.get(name, name))[2]


@pytest.mark.parametrize(
    "name", [name for name, call in CALLS.items() if call.boundary and call.boundary.started_by]
)
def test_the_methods_that_start_it_exist(name):
    assert set(CALLS[name].boundary.started_by) <= set(dir(resolve(name)))


@pytest.mark.parametrize(
    "name", sorted({call.returns for call in (CALLS | FAMILIES).values()} - {""})
)
def test_what_it_returns_is_a_class(name):
    assert inspect.isclass(resolve(name))


def test_the_option_of_a_trainer_exists():
    conditions = [c for call in CALLS.values() if call.boundary for c in call.boundary.only_if]
    options = {condition.option for condition in conditions} - {""}
    assert options and options <= parameters("transformers.TrainingArguments")[2]


@pytest.mark.parametrize(
    ("name", "slot"), [*boundaries.START_METHOD_CHOICES.items(), *boundaries.NAME_LOADERS.items()]
)
def test_other_slots(name, slot):
    assert_agrees(name, [slot])


def _spellings(name, depth=4):
    """What code may write for a name that is canonical up to its last word."""
    head, dot, last = name.rpartition(".")
    if not dot or not depth:
        return {name}
    heads = {head, *(alias for alias, target in ALIASES.items() if target == head)}
    return {f"{each}.{last}" for head in heads for each in _spellings(head, depth - 1)}


def _found(name):
    """What `from head import last` gives, for each of its spellings that exists."""
    found = []
    for each in _spellings(name.removesuffix("()")):
        head, _, last = each.rpartition(".")
        with contextlib.suppress(AttributeError, ImportError):
            module = __import__(head or last, fromlist=[last])
            # A package may delete the names of its modules.
            inner = sys.modules.get(each) if not hasattr(module, last) else None
            found.append(inner or (getattr(module, last) if head else module))
    return found


@pytest.mark.parametrize("alias", [each for each in ALIASES if each not in FORMER_SPELLINGS])
def test_an_alias_is_a_real_spelling(alias):
    load("tensorboard" if "tensorboard." in alias else alias.partition(".")[0])
    assert _found(alias)


@pytest.mark.parametrize(
    "name", [name for name, call in CALLS.items() if slots_of(call) and "(" not in name]
)
def test_its_slots_hold_under_each_alias(name):
    main = resolve(name)
    aliases = (alias for alias, target in ALIASES.items() if target == name)
    found = [each for alias in (name, *aliases) for each in _found(alias) if callable(each)]
    for real in (main, *found):
        assert_agrees(name, slots_of(CALLS[name]), real)
