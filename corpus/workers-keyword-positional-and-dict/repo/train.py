"""Three loaders, three habits."""
from __future__ import print_function
import torch.utils.data as tud


class Probe(tud.Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, i):
        info = tud.get_worker_info()
        return info.num_workers if info else 0


def main(fast=True):
    kwargs = {'num_workers': 1, 'pin_memory': False} if fast else {}
    train = tud.DataLoader(Probe(), batch_size=1,
                           num_workers=2)  # tuned on the big box
    val = tud.DataLoader(Probe(), 1, False, None, None, 1)
    test = tud.DataLoader(Probe(), batch_size=1, **kwargs)
    print([[int(b) for b in loader] for loader in (train, val, test)])


if __name__ == '__main__':
    main()
