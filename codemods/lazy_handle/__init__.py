"""`lazy-handle`: an open database, file or lock on an object that gets pickled."""

from fixit_pickle.engine.rule import Rule

from .find import check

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

# Spelt out, since building it from the snippet would slow every start. A test keeps it true.
_AFTER = '''\
import os
import weakref

import lmdb
from torch.utils.data import Dataset


class _ReadOnlyLmdb(object):
    """An lmdb environment without locks that can be pickled: a spawned worker opens it again."""

    _open = weakref.WeakValueDictionary()

    def __init__(self, path, **options):
        self.__setstate__((os.path.realpath(os.fsdecode(path)), options, None))

    def __getstate__(self):
        return self.path, self.options, self.inode

    def __setstate__(self, state):
        self.path, self.options, expected = state
        data = os.path.join(self.path, "data.mdb") if os.path.isdir(self.path) else self.path
        self.inode = os.path.exists(data) and os.stat(data).st_ino
        if expected not in (None, self.inode):
            raise RuntimeError("%s was replaced after it was opened" % self.path)
        key = self.path, self.inode
        # lmdb 2+ opens a database only once in a process.
        self.env = self._open[key] = self._open.get(key) or lmdb.open(self.path, **self.options)

    def get(self):
        return self.env


class Codes(Dataset):
    def __init__(self, path):
        self._env = _ReadOnlyLmdb(path, readonly=True, lock=False)

    @property
    def env(self):
        return self._env.get()

    def __getitem__(self, index):
        with self.env.begin() as txn:
            return txn.get(b"%d" % index)
'''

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
