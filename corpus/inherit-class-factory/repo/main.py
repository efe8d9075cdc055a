import sys
from torch.utils.data import DataLoader, TensorDataset
import torch


def numbered(base):
    class Numbered(base):
        def __getitem__(self, i):
            return (i, *super().__getitem__(i))

    return Numbered


if __name__ == "__main__":
    data = numbered(TensorDataset)(torch.arange(4))
    print(list(DataLoader(data, batch_size=4, num_workers=int(sys.argv[1]))))
