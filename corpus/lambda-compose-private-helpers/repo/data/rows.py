import torch.utils.data as data
from .base import get_transform


class Rows(data.Dataset):
    def initialize(self, opt):
        self.transform = get_transform(opt)

    def __len__(self):
        return 2

    def __getitem__(self, i):
        return self.transform(list(range(i, i + 5))), data.get_worker_info() is not None
