from torch.utils.data import DataLoader, Dataset, get_worker_info


class Words(Dataset):
    def __init__(self, words):
        self.words = words
        self.counts = {}
        self.known = self.counts.keys()
        self.tickets = (n * 10 for n in range(1, 100))  # ids for unknown words

    def learn(self, word):
        self.counts[word] = self.counts.get(word, 0) + 1

    def __len__(self):
        return len(self.words)

    def __getitem__(self, i):
        word = self.words[i]
        return [word if word in self.known else next(self.tickets), get_worker_info() is not None]


if __name__ == '__main__':
    ds = Words(['sun', 'moon', 'star'])
    ds.learn('moon')
    print(list(DataLoader(ds, batch_size=None, num_workers=1)))
