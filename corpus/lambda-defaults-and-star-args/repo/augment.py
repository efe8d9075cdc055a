import multiprocessing as mp


def work(shifts, mix):
    print([f(10) for f in shifts])
    print([f(10, k=0) for f in shifts])  # shift switched off
    print(mix(1, 2, 3), mix(1, 2, bias=0, weight=5))
    print('in worker:', mp.current_process().name != 'MainProcess')


def launch(offsets, weight, partial=False):
    if partial:  # quick run on the first few only
        offsets = offsets[:2]
    shifts = [lambda x, k=k: x * weight + k for k in offsets]

    def mix(*xs, bias=len(offsets), **extra):
        """Weighted sum; extra settings are only echoed."""
        return sum(xs) * weight + bias, sorted(extra.items())

    p = mp.Process(target=work, args=(shifts, mix))
    p.start()
    p.join()
    assert p.exitcode == 0


if __name__ == '__main__':
    launch([1, 2, 3], 2)
    launch([7, 8, 9], 3, partial=True)
