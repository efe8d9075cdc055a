import multiprocessing as mp
from noisy import with_label_noise


class Zeros:
    def __getitem__(self, i):
        return i, 0


class Ones:
    def __getitem__(self, i):
        return i, 1


def show(sets):
    for ds in sets:
        print(ds.period, isinstance(ds, Ones), [ds[i][1] for i in range(6)])
    print(mp.current_process().name != 'MainProcess')


if __name__ == '__main__':
    sets = [with_label_noise(Zeros, 2)(), with_label_noise(Ones, 3)()]
    p = mp.Process(target=show, args=(sets,))
    p.start()
    p.join()
    assert p.exitcode == 0
