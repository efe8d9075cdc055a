import sys
import _paths
from torch.utils.data import DataLoader
from augs import lookup as get_augs
import toy

if __name__ == '__main__':
    ds = toy.Toy(4, augs=get_augs(sys.argv[1:]))
    print(list(DataLoader(ds, batch_size=None, num_workers=1)))
