from collections import defaultdict
from torch.utils.data import Dataset, get_worker_info


class Corpus(Dataset):
    def __init__(self, path, words):
        self.vocab = defaultdict(lambda: 1)  # 0 pad, 1 unk
        self.vocab.update({w: i + 2 for i, w in enumerate(words)})
        label_ids = {'neg': 0, 'pos': 1}
        self.labels = label_ids.keys()
        self.f = open(path, 'rb')
        self.starts = [0]
        for line in self.f:
            self.starts.append(self.starts[-1] + len(line))

    def __len__(self):
        return len(self.starts) - 1

    def __getitem__(self, i):
        self.f.seek(self.starts[i])
        label, *words = self.f.readline().decode().split()
        assert label in self.labels
        return [self.vocab[w] for w in words], label, get_worker_info() is not None
