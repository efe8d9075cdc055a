import h5py
from torch.utils.data import DataLoader, Dataset, get_worker_info


class Faces(Dataset):
    def __init__(self, path, levels, **kwargs):
        self.file = h5py.File(path, 'r')
        self.transform = lambda px: int(px) // levels  # quantise

    def __len__(self):
        return len(self.file['pixels'])

    def __getitem__(self, i):
        return [self.transform(self.file['pixels'][i]), get_worker_info() is not None]


def get_loader(name, **kwargs):
    dataset = globals()[name](**kwargs)
    return DataLoader(dataset, batch_size=None, num_workers=1, persistent_workers=True)
