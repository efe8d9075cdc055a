import multiprocessing as mp


class Images:
    def __init__(self, sizes):
        self.sizes = sizes
        self.bad = open('bad_images.txt', 'w', buffering=1)
        self.bad.write('checking %d images\n' % len(sizes))

    def __getitem__(self, i):
        if self.sizes[i] == 0:  # truncated download
            self.bad.write('skipped %d, in worker: %s\n' % (i, mp.current_process().name != 'MainProcess'))
        return self.sizes[i]


def scan(ds, indices):
    for i in indices:
        ds[i]


if __name__ == '__main__':
    ds = Images([3, 0, 5, 0])
    for part in ([0, 1], [2, 3]):
        p = mp.Process(target=scan, args=(ds, part))
        p.start()
        p.join()
    ds.bad.write('done\n')
    print(open('bad_images.txt').read())
