from torch.utils.data import DataLoader, IterableDataset, get_worker_info


class Clips(IterableDataset):
    def __init__(self, root):
        clips = {'walk': [1, 2], 'run': [3], 'sit': [4, 5, 6]}
        self.names = clips.keys()  # was a list in python 2
        self.frames = clips.values()
        self.paths = map(lambda name: root + '/' + name, clips)
        self.lengths = (len(f) for f in clips.values())
        self.total = sum(len(v) for v in clips.values())

    def __iter__(self):
        for name, frames, path, n in zip(self.names, self.frames, self.paths, self.lengths):
            yield [name, frames, path, '%d/%d' % (n, self.total), get_worker_info() is not None]


if __name__ == '__main__':
    for row in DataLoader(Clips('videos'), batch_size=None, num_workers=1):
        print(row)
