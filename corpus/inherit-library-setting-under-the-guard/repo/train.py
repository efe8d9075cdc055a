import torch
from torch.utils.data import DataLoader, Dataset


class Rows(Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, i):
        return torch.tensor(0.1)


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    print([str(batch.dtype) for batch in DataLoader(Rows(), num_workers=1)])
