from concurrent import futures
from multiprocessing import Pool, current_process


def in_worker():
    return current_process().name != 'MainProcess'


def tree_sizes(trees, leaf_cost):
    def size(node):
        if not isinstance(node, list):
            return leaf_cost  # a token
        return 1 + sum(size(child) for child in node)

    with Pool(1) as pool:
        return pool.map(lambda t: (size(t), in_worker()), trees)


def clip_all(sizes, limit):
    with futures.ProcessPoolExecutor(1) as ex:
        jobs = [ex.submit(lambda n: (min(n, limit), in_worker()), n) for n, _ in sizes]
        return [j.result() for j in jobs]


if __name__ == '__main__':
    sizes = tree_sizes([['a', ['b', 'c']], 'd', [[['e']]]], 10)
    print(sorted(sizes, key=lambda r: r[0]))
    print(clip_all(sizes, 12))
