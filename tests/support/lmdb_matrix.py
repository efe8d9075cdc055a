"""Every way of using a rewritten lmdb dataset: `python lmdb_matrix.py START_METHOD...`.

It runs beside a rewritten `data.py`, on Python 3.6 and later, with any lmdb. It prints the
scenarios that fail, then the count of those that pass.
"""

import copy
import multiprocessing
import os
import shutil
import sys
import threading

import lmdb
from data import Data, Transactions

SIZE = 150  # more reads than lmdb has reader slots


def fill(path, mark):
    env = lmdb.open(path, map_size=1 << 20)
    with env.begin(write=True) as txn:
        for i in range(SIZE):
            txn.put(b"%d" % i, mark + b"%d" % i)
    env.close()


def read_all(datasets, mark):
    for dataset in datasets:
        assert [dataset[i] for i in range(SIZE)] == [mark + b"%d" % i for i in range(SIZE)]


def read_in_threads(datasets, mark):
    done = []
    threads = [
        threading.Thread(target=lambda: done.append(read_all(datasets, mark))) for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(done) == 4


def untouched(lock):
    return [Data("db", lock)]


def parent_reads(lock):
    dataset = Data("db", lock)
    dataset[0]
    return [dataset]


def two_instances(lock):
    os.symlink("db", "link")
    return [Data("db", lock), Data("link", lock)]


def copies(lock):
    [dataset] = parent_reads(lock)
    copy.deepcopy(dataset)[0]  # and dropped
    return [dataset, copy.copy(dataset), copy.deepcopy(dataset)]


def changed_folder(lock):
    dataset = Data("db", lock)
    os.chdir("db")
    return [dataset]


def stored_transaction(lock):
    return [Transactions("db", lock), Data("db", lock)]


def sibling_closed(lock):
    first, second = Data("db", lock), Data("db", lock)
    first.close()
    return [second, Data("db", lock)]


def closed_directly(lock):
    old = Data("db", lock)
    KEPT.append(old)
    old.env.close()
    return [Data("db", lock)]


def rebuilt(lock):
    old = Data("db", lock)
    shutil.rmtree("db")
    fill("db", b"new")
    new = Data("db", lock)
    assert old[0] == b"old0"
    KEPT.append(old)
    return [new]


def threads(lock):
    return [Data("db", lock)]


KEPT = []
SCENARIOS = [
    untouched,
    parent_reads,
    two_instances,
    copies,
    changed_folder,
    stored_transaction,
    sibling_closed,
    closed_directly,
    rebuilt,
    threads,
]


def run(scenario, lock, method):
    fill("db", b"old")
    datasets, mark = scenario(lock), b"new" if scenario is rebuilt else b"old"
    target = read_in_threads if scenario is threads else read_all
    context = multiprocessing.get_context(method)
    for _ in range(2):
        workers = [context.Process(target=target, args=(datasets, mark)) for _ in range(2)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        assert [worker.exitcode for worker in workers] == [0, 0]
        read_all(datasets, mark)


def main():
    home, passed = os.getcwd(), 0
    for method in sys.argv[1:]:
        for scenario in SCENARIOS:
            for lock in (False, True):
                name = "-".join([method, scenario.__name__, str(lock)])
                os.mkdir(os.path.join(home, name))
                os.chdir(os.path.join(home, name))
                try:
                    run(scenario, lock, method)
                    passed += 1
                except Exception as error:
                    print(name, repr(error))
    print(passed, "passed")


if __name__ == "__main__":
    main()
