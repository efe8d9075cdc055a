import multiprocessing as mp
from concurrent.futures import ProcessPoolExecutor

mp.set_start_method('spawn')  # CUDA needs this


def resize(n):
    return n // 2, mp.current_process().name != 'MainProcess'


with ProcessPoolExecutor(max_workers=1) as ex:
    cache = list(ex.map(resize, [64, 32]))


def train(epochs):
    for epoch in range(epochs):
        print(epoch, cache, mp.get_start_method())


if __name__ == '__main__':
    train(2)

print('finished', len(cache))
