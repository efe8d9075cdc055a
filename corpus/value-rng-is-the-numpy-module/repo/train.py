import numpy as np
from torch.utils.data import DataLoader, Dataset, get_worker_info


class Jitter(Dataset):
    def __init__(self, seed=None):
        if seed is None:
            self.rng = np.random  # global stream, seeded per worker
        else:
            self.rng = np.random.RandomState(seed)

    def __len__(self):
        return 3

    def __getitem__(self, i):
        return [int(self.rng.randint(1000)), get_worker_info() is not None]


def seed_worker(worker_id):
    np.random.seed(7 + worker_id)


if __name__ == '__main__':
    for ds in (Jitter(), Jitter(seed=1)):
        print(list(DataLoader(ds, batch_size=None, num_workers=1, worker_init_fn=seed_worker)))
