from multiprocessing import Process, current_process


def make_ramp(step_size):
    calls = 0

    def augment(x):
        nonlocal calls
        calls += 1  # gets stronger as we go
        return x + calls * step_size

    def progress():
        return calls

    return augment, progress


def work(augment, progress):
    print([augment(0) for _ in range(3)], progress())
    print(current_process().name != 'MainProcess')


if __name__ == '__main__':
    augment, progress = make_ramp(10)
    print('sanity check', augment(1), flush=True)
    p = Process(target=work, args=(augment, progress))
    p.start()
    p.join()
    assert p.exitcode == 0
    print('parent', progress())
