import argparse
import lmdb
from torch.utils.data import DataLoader, Dataset, get_worker_info


class Squares(Dataset):
    def __len__(self):
        return 3

    def __getitem__(self, i):
        return [i * i, get_worker_info() is not None]


class FeatureWriter:
    def __init__(self, path):
        self.env = lmdb.open(path, map_size=1 << 20)
        self.txn = self.env.begin(write=True)

    def add(self, key):
        self.txn.put(b'%d' % key, b'ok')

    def finish(self):
        self.txn.commit()
        return self.env.stat()['entries']


class Extractor:
    def __init__(self, args):
        self.log = open('extract.log', 'w')
        self.writer = FeatureWriter('out.lmdb')
        self.dataset = Squares()
        self.loader = DataLoader(self.dataset, batch_size=None, num_workers=args.workers)

    def run(self):
        for value, in_worker in self.loader:
            self.writer.add(value)
            print(value, in_worker, file=self.log)
        self.log.close()
        return self.writer.finish()


if __name__ == '__main__':
    ap = argparse.ArgumentParser()
    ap.add_argument('--workers', type=int, default=8)
    print(Extractor(ap.parse_args()).run(), open('extract.log').read().splitlines())
