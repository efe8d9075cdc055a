import lmdb
from torch.utils.data import ConcatDataset, DataLoader, Dataset, get_worker_info


class Split(Dataset):
    def __init__(self, db, split, size):
        self.split, self.size = split, size
        self.env = lmdb.open(db, readonly=True, lock=False)

    def __len__(self):
        return self.size

    def __getitem__(self, i):
        with self.env.begin() as txn:
            value = txn.get('{}/{}'.format(self.split, i).encode())
        return [value.decode(), get_worker_info() is not None]


if __name__ == '__main__':
    train = Split('all.lmdb', 'train', 2)
    val = Split('all.lmdb', 'val', 1)
    print(train[0])
    # final run uses train+val
    print(list(DataLoader(ConcatDataset([train, val]), batch_size=None, num_workers=1)))
