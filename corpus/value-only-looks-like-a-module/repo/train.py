import argparse
from torch.utils.data import DataLoader, Dataset, get_worker_info
from config import cfg, paths


class Index:
    def keys(self):
        return ['b', 'a']


class Images(Dataset):
    def __init__(self, opt, labels):
        self.opt = opt
        self.root = paths.ROOT
        self.ids = Index().keys()
        self.labels = labels.values()
        self.labels = sorted(self.labels)  # need to index it

    def __len__(self):
        return len(self.ids)

    def __getitem__(self, i):
        return [self.root, self.ids[i], self.labels[i] * self.opt.scale, get_worker_info() is not None]


class Trainer:
    def __init__(self, workers):
        self.paths = paths
        self.loader = DataLoader(Images(cfg, {'a': 2, 'b': 1}), batch_size=None, num_workers=workers)


if __name__ == '__main__':
    ap = argparse.ArgumentParser()
    ap.add_argument('--workers', type=int, default=2)
    print(list(Trainer(ap.parse_args().workers).loader))
