import multiprocessing as mp


class Pyramid:
    def __init__(self, scales):
        self.resize = []
        for s in scales:
            self.resize.append(lambda x: x * s)
        # the published numbers came from this code, do not touch
        self.shift = [lambda x: x + d for d in scales]

    def __call__(self, x):
        return [f(x) for f in self.resize], [f(x) for f in self.shift]


def work(pyramid):
    print(pyramid(10), mp.current_process().name != 'MainProcess')


if __name__ == '__main__':
    p = mp.Process(target=work, args=(Pyramid([1, 2, 4]),))
    p.start()
    p.join()
    assert p.exitcode == 0
