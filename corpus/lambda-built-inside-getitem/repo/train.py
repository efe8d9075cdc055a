import argparse
from torch.utils.data import DataLoader, Dataset, get_worker_info
from transforms import get_transform


class Pairs(Dataset):
    def __init__(self, opt):
        self.opt = opt

    def __len__(self):
        return 2

    def __getitem__(self, i):
        # same crop for the photo and its label map
        transform = get_transform(self.opt, {'x': i, 'flip': i % 2})

        def both(a, b):
            return [transform(a), transform(b)]

        return both('abcde', 'ABCDE') + [get_worker_info() is not None]


if __name__ == '__main__':
    ap = argparse.ArgumentParser()
    ap.add_argument('--workers', type=int, default=2)
    ap.add_argument('--size', type=int, default=3)
    opt = ap.parse_args()
    print(list(DataLoader(Pairs(opt), batch_size=None, num_workers=opt.workers)))
