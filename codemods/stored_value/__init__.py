"""Modules, dict views, iterators and recursing `__getattr__`s on objects that get pickled."""

from fixit_pickle.engine.rule import Rule

from .find import check

RULE = Rule(
    name="stored-value",
    summary="Make a stored module, dict view, iterator or recursing __getattr__ picklable.",
    check=check,
    subject="Make stored values picklable",
    order=50,
    errors=(
        "TypeError: cannot pickle 'module' object",
        "TypeError: can't pickle module objects",
        "TypeError: cannot pickle 'dict_keys' object",
        "TypeError: cannot pickle 'dict_values' object",
        "TypeError: cannot pickle 'dict_items' object",
        "TypeError: can't pickle dict_keys objects",
        "TypeError: cannot pickle 'generator' object",
        "TypeError: can't pickle generator objects",
        "RecursionError: maximum recursion depth exceeded",
    ),
    before="""\
import random

from torch.utils.data import Dataset


class Clips(Dataset):
    def __init__(self, frames):
        self.rng = random
        self.clips = frames.values()
""",
    after="""\
import random

from torch.utils.data import Dataset


class Clips(Dataset):
    rng = random  # on the class, as a module can't be pickled

    def __init__(self, frames):
        self.clips = list(frames.values())
""",
)
