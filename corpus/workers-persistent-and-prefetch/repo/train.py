from torch.utils.data import DataLoader, Dataset, get_worker_info


class Probe(Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, i):
        return get_worker_info() is not None


def make_loaders():
    train = DataLoader(
        Probe(),
        batch_size=None,
        num_workers=1,
        persistent_workers=True,  # startup is slow
        prefetch_factor=4,
    )
    common = dict(batch_size=None, num_workers=1, prefetch_factor=3)
    return train, DataLoader(Probe(), **common)


if __name__ == '__main__':
    for loader in make_loaders():
        print(list(loader), loader.persistent_workers, loader.prefetch_factor)
