import h5py as h5
from torch.utils.data import DataLoader, Dataset, get_worker_info


class Clouds(Dataset):
    def __init__(self, path, split):
        self.h5 = h5.File(path, 'r')
        self.group = self.h5[split]
        self.points = self.group['points']  # stays on disk
        self.labels = self.group['label'][:]  # small, load it all

    def __len__(self):
        return self.points.shape[0]

    def __getitem__(self, i):
        xy = self.points[i] * self.group.attrs['scale']
        return [xy.tolist(), int(self.labels[i]), get_worker_info() is not None]


if __name__ == '__main__':
    ds = Clouds('clouds.h5', 'train')
    ds.labels[0] = 7  # known bad label
    print(ds.points.shape)
    print(list(DataLoader(ds, batch_size=None, num_workers=1)))
