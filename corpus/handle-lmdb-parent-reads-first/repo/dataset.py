import pickle
import lmdb
from torch.utils.data import Dataset, get_worker_info


class Codes(Dataset):
    def __init__(self, path):
        self.env = lmdb.open(
            path,
            readonly=True,
            lock=False,  # shared filesystem
            readahead=False,
        )
        if not self.env:
            raise IOError('no database at ' + path)
        with self.env.begin() as txn:
            self.count = int(txn.get(b'count'))

    def __len__(self):
        return self.count

    def __getitem__(self, i):
        with self.env.begin() as txn:
            return pickle.loads(txn.get(b'%d' % i)) + [get_worker_info() is not None]
