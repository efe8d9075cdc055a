import argparse
import torch
from data.rows import Rows

if __name__ == '__main__':
    p = argparse.ArgumentParser()
    p.add_argument('--width', type=int)
    p.add_argument('--flip', action='store_true')
    ds = Rows()
    ds.initialize(p.parse_args())
    for row, in_worker in torch.utils.data.DataLoader(ds, batch_size=None, num_workers=1):
        print(row, in_worker)
