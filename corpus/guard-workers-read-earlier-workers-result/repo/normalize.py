import multiprocessing as mp
from concurrent.futures import ProcessPoolExecutor

clips = [[1, 2], [4, 8], [2, 6]]


def peak(clip):
    return max(clip)


def rescale(clip):
    return [x / loudest for x in clip], mp.current_process().name != 'MainProcess'


# pass 1: find the loudest sample
with ProcessPoolExecutor(1) as ex:
    loudest = max(ex.map(peak, clips))

# pass 2
with ProcessPoolExecutor(1) as ex:
    for out in ex.map(rescale, clips):
        print(out)
