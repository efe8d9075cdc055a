import multiprocessing as mp
from shards import Shards


def prefetch(ds):
    print([ds[i] for i in range(len(ds.index))], mp.current_process().name != 'MainProcess')


if __name__ == '__main__':
    ds = Shards(2, ['depth', 'mask'])
    print([e.stat()['entries'] for e in ds.envs], ds.extra['mask'].stat()['entries'], flush=True)
    p = mp.Process(target=prefetch, args=(ds,))
    p.start()
    p.join()
    assert p.exitcode == 0
