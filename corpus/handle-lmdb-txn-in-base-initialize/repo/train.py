from torch.utils.data import DataLoader, get_worker_info
from base import LmdbBase


class Words(LmdbBase):
    def __getitem__(self, i):
        return [self.txn.get(self.keys[i]).decode().lower(), get_worker_info() is not None]


if __name__ == '__main__':
    ds = Words()
    ds.initialize('data', 'train')
    print(list(DataLoader(ds, batch_size=None, num_workers=1)))
