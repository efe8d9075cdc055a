import lmdb
from torch.utils.data import Dataset, get_worker_info


class Codes(Dataset):
    def __init__(self, path):
        self.env = lmdb.open(path, readonly=True, lock=False)
        self.n = self.env.stat()['entries']

    def __len__(self):
        return self.n

    def __getitem__(self, i):
        with self.env.begin() as txn:
            return int(txn.get(b'%d' % i)), get_worker_info() is not None
