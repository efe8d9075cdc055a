from torch.utils.data import DataLoader, Dataset, get_worker_info
from tsv import TsvReader


class Captions(Dataset):
    def __init__(self, path):
        self.reader = TsvReader(path)

    def __len__(self):
        return len(self.reader.offsets) - 1

    def __getitem__(self, i):
        return [self.reader.row(i)[1], get_worker_info() is not None]


if __name__ == '__main__':
    print(list(DataLoader(Captions('captions.tsv'), batch_size=None, sampler=[2, 0, 1], num_workers=1)))
