from torch.utils.data import DataLoader, Dataset, get_worker_info


class Signals(Dataset):
    def __init__(self, values):
        self.values = values
        self.__mean = sum(values) // len(values)
        self.normalize = lambda v: (v - self.__mean) * self.gain  # gain: see set_epoch

    def set_epoch(self, epoch):
        self.gain = 10 ** epoch

    def __len__(self):
        return len(self.values)

    def __getitem__(self, i):
        return [self.normalize(self.values[i]), get_worker_info() is not None]


def main():
    ds = Signals([2, 4, 9])
    loader = DataLoader(ds, batch_size=None, num_workers=1)
    for epoch in range(2):
        ds.set_epoch(epoch)
        print(epoch, list(loader))


if __name__ == "__main__":
    main()
