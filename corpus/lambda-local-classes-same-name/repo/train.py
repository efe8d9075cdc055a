import torch


def with_index(base):
    from torch.utils.data import Dataset

    class Wrapper(Dataset):
        """Also hands back the index."""

        def __init__(self, inner):
            super(Wrapper, self).__init__()
            self.inner = inner

        def __len__(self):
            return len(self.inner)

        def __getitem__(self, i):
            return [i, self.inner[i], torch.utils.data.get_worker_info() is not None]

    return Wrapper(base)


def doubled(base):
    class Wrapper(torch.utils.data.Dataset):
        def __init__(self, inner):
            self.inner = inner

        def __len__(self):
            return len(self.inner)

        def __getitem__(self, i):
            return 2 * self.inner[i]  # TODO make the factor a flag

    return Wrapper(base)


if __name__ == '__main__':
    ds = with_index(doubled([5, 6, 7]))
    print(list(torch.utils.data.DataLoader(ds, batch_size=None, num_workers=1)))
