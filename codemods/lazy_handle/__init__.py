"""`lazy-handle`: an open database, file or lock on an object that gets pickled."""

from fixit_pickle.engine.rule import Rule

from .decide import SHORT_LMDB
from .find import check
from .helpers import snippet

_BEFORE = """\
import lmdb
from torch.utils.data import Dataset


class Codes(Dataset):
    def __init__(self, path):
        self.env = lmdb.open(path, readonly=True, lock=False)

    def __getitem__(self, index):
        with self.env.begin() as txn:
            return txn.get(b"%d" % index)
"""

_AFTER = f"""\
import os
import weakref

import lmdb
from torch.utils.data import Dataset


{snippet(SHORT_LMDB).code((), str)}

class Codes(Dataset):
    def __init__(self, path):
        self._env = _ReadOnlyLmdb(path, readonly=True, lock=False)

    @property
    def env(self):
        return self._env.get()

    def __getitem__(self, index):
        with self.env.begin() as txn:
            return txn.get(b"%d" % index)
"""

RULE = Rule(
    name="lazy-handle",
    summary="Open a database, file or lock once per process, in place of pickling it.",
    check=check,
    subject="Open handles once per process",
    order=40,
    errors=(
        "TypeError: cannot pickle 'Environment' object",
        "TypeError: cannot pickle 'Transaction' object",
        "TypeError: can't pickle Environment objects",
        "TypeError: h5py objects cannot be pickled",
        "TypeError: cannot pickle '_io.BufferedReader' object",
        "TypeError: cannot pickle '_io.TextIOWrapper' object",
        "TypeError: cannot pickle 'BufferedReader' instances",
        "TypeError: cannot pickle 'sqlite3.Connection' object",
        "TypeError: cannot pickle '_thread.lock' object",
        "TypeError: cannot pickle '_thread.RLock' object",
    ),
    before=_BEFORE,
    after=_AFTER,
)
