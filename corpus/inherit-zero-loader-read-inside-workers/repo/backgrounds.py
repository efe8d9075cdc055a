from torch.utils.data import DataLoader, Dataset


class Backgrounds(Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return 100 * (index + 1)

    def as_loader(self):
        return DataLoader(self, batch_size=1, num_workers=0)
