import argparse
from torch.utils.data import DataLoader, Dataset, get_worker_info


def parse():
    parser = argparse.ArgumentParser()
    parser.add_argument('--nThreads', type=int, default=4)
    parser.add_argument('--batchSize', type=int, default=8)
    return parser.parse_args()


class Probe(Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, i):
        info = get_worker_info()
        return info.num_workers if info else 0


def load(opt):
    return [int(b) for b in DataLoader(Probe(), opt.batchSize, num_workers=opt.nThreads)]
