import multiprocessing as mp


def step(lr):
    print('lr', lr, mp.current_process().name != 'MainProcess')


def fit(lr):
    p = mp.Process(target=step, args=(lr,))
    p.start()
    p.join()
