import h5py
import lmdb
from torch.utils.data import Dataset, get_worker_info


class Lazy(Dataset):
    def __init__(self, path):
        self.path = path
        self.env = None  # opened in the worker
        env = lmdb.open(path, readonly=True, lock=False)
        self.n = env.stat()['entries']
        env.close()

    def __len__(self):
        return self.n

    def __getitem__(self, i):
        if self.env is None:
            self.env = lmdb.open(self.path, readonly=True, lock=False)
        if not hasattr(self, 'h5'):
            self.h5 = h5py.File('y.h5', 'r')
        return [self.env.begin().get(b'%d' % i).decode(), int(self.h5['y'][i]), get_worker_info() is not None]


class Reopens(Dataset):
    def __init__(self, path):
        self.path = path
        self.fp = open(path)

    def __getstate__(self):
        return {'path': self.path}

    def __setstate__(self, state):
        self.__init__(state['path'])

    def __len__(self):
        return 2

    def __getitem__(self, i):
        self.fp.seek(i)
        return [self.fp.read(1), get_worker_info() is not None]
