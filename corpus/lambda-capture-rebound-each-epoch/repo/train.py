from torch.utils.data import DataLoader, Dataset, get_worker_info


class Texts(Dataset):
    def __init__(self, texts, transform):
        self.texts = texts
        self.transform = transform

    def __len__(self):
        return len(self.texts)

    def __getitem__(self, i):
        return [self.transform(self.texts[i]), get_worker_info() is not None]


def main():
    max_len = 2
    ds = Texts(['abcdefgh', 'stuvwxyz'], lambda s: s[:max_len])
    loader = DataLoader(ds, batch_size=None, num_workers=1)
    for epoch in range(3):
        print(epoch, list(loader))
        max_len *= 2  # curriculum: longer every epoch


if __name__ == '__main__':
    main()
