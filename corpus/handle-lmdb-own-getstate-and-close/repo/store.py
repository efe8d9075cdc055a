import lmdb


class FeatureStore(object):
    def __init__(self, path):
        self.cache = {}
        self.env = lmdb.open(path, readonly=True, lock=False)

    def __getstate__(self):
        state = self.__dict__.copy()
        state['cache'] = {}  # too big to ship
        return state

    def get(self, key):
        if key not in self.cache:
            with self.env.begin() as txn:
                self.cache[key] = float(txn.get(key.encode()))
        return self.cache[key]

    def close(self):
        if self.env is not None:
            self.env.close()
            self.env = None

    def __del__(self):
        self.close()
