import sys

import torch
from torch.utils.data import DataLoader


def to_device(batch):
    return batch.cuda(async=True) if '--gpu' in sys.argv else batch


if __name__ == '__main__':
    for batch in DataLoader(range(4), 4, num_workers=int(sys.argv[1]), collate_fn=lambda rows: torch.tensor(rows)):
        print(to_device(batch).tolist())
