from torch.utils.data import DataLoader, Dataset

from blend import Blend


class Samples(Dataset):
    def __init__(self, transform):
        self.transform = transform

    def __len__(self):
        return 3

    def __getitem__(self, index):
        return self.transform(index)


if __name__ == '__main__':
    loader = DataLoader(Samples(Blend()), batch_size=3, num_workers=1, timeout=30)
    for _ in range(2):
        print([batch.tolist() for batch in loader])
