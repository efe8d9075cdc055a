import argparse
from torch.utils.data import DataLoader
from data import Lazy, Reopens

if __name__ == '__main__':
    ap = argparse.ArgumentParser()
    ap.add_argument('--workers', type=int, default=4)
    ds = Lazy('words') + Reopens('extra.txt')
    print(list(DataLoader(ds, batch_size=None, num_workers=ap.parse_args().workers)))
