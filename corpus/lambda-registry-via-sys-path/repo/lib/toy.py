from torch.utils.data import Dataset, get_worker_info


class Toy(Dataset):
    def __init__(self, n, augs=()):
        self.n, self.augs = n, augs

    def __len__(self):
        return self.n

    def __getitem__(self, x):
        for aug in self.augs:
            x = aug(x)
        return [x, get_worker_info() is not None]
