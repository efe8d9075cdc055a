import lmdb


class Shards:
    def __init__(self, n, extras):
        self.envs = []
        self.index = []
        for s in range(n):
            self.envs.append(lmdb.open('shard%d.db' % s, readonly=True, lock=False))
            self.index += [(s, j) for j in range(self.envs[-1].stat()['entries'])]
        # extra modalities are not sharded
        self.extra = {m: lmdb.open(m + '.db', readonly=True, lock=False) for m in extras}

    def __getitem__(self, i):
        s, j = self.index[i]
        row = [self.envs[s].begin().get(b'%d' % j)]
        return b''.join(row + [env.begin().get(b'%d' % i) for env in self.extra.values()])
