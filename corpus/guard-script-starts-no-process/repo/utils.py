import multiprocessing

METRICS = {}
for _name, _fn in [('max', max), ('sum', sum)]:
    METRICS[_name] = _fn


def parallel_sums(rows, jobs):
    with multiprocessing.Pool(jobs) as pool:
        return pool.map(sum, rows)
