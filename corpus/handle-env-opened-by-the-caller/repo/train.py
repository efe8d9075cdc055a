import multiprocessing as mp
import lmdb


class View:
    def __init__(self, env, prefix):
        self.env = env
        self.prefix = prefix

    def __getitem__(self, i):
        with self.env.begin() as txn:
            return txn.get(b'%s%d' % (self.prefix, i)).decode()


def evaluate(train, val):
    print(train[0], train[1], val[0], mp.current_process().name != 'MainProcess')


def main():
    # scratch cache, rebuilt on every run
    env = lmdb.open('cache', map_size=1 << 20, lock=False)
    with env.begin(write=True) as txn:
        for key in (b't0', b't1', b'v0'):
            txn.put(key, key.upper())
    p = mp.Process(target=evaluate, args=(View(env, b't'), View(env, b'v')))
    p.start()
    p.join()
    assert p.exitcode == 0
    print(env.stat()['entries'])
    env.close()


if __name__ == '__main__':
    main()
