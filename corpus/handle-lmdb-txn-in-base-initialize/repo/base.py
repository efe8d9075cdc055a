import os
from lmdb import Environment
import torch.utils.data


class LmdbBase(torch.utils.data.Dataset):
    def initialize(self, root, split):
        self._connect(os.path.join(root, split))
        self.keys = [k for k, _ in self.txn.cursor()]

    def _connect(self, where):
        self.env = Environment(where, readonly=True, lock=False)
        self.txn = self.env.begin(write=False)  # one txn for the whole run, much faster

    def __len__(self):
        return len(self.keys)
