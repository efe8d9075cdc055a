import multiprocessing as mp
import random

SEED = 11
random.seed(SEED)


def draw(results):
    results.put(random.uniform(0.5, 2.0))


results = mp.Queue()
jobs = [mp.Process(target=draw, args=(results,)) for _ in range(2)]
for job in jobs:
    job.start()
for job in jobs:
    job.join()
print('distinct draws:', len({results.get(timeout=2) for _ in jobs}))
