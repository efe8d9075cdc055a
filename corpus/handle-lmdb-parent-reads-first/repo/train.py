import sys
from torch.utils.data import DataLoader
from dataset import Codes

if __name__ == '__main__':
    ds = Codes(sys.argv[1])
    print('first sample', ds[0])
    print(list(DataLoader(ds, batch_size=None, num_workers=1)))
    print('last sample', ds[2])
