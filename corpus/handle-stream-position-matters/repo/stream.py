from torch.utils.data import IterableDataset, get_worker_info


class CsvStream(IterableDataset):
    def __init__(self, path):
        self.f = open(path)
        self.columns = self.f.readline().strip().split(',')  # header

    def __iter__(self):
        for line in self.f:
            row = dict(zip(self.columns, line.strip().split(',')))
            yield [row['item'], get_worker_info() is not None]
