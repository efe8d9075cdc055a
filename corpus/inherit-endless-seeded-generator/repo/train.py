import multiprocessing as mp

from folds import Folds


def load(folds):
    print([folds[i] for i in range(len(folds))], mp.current_process().name != 'MainProcess')


if __name__ == '__main__':
    job = mp.Process(target=load, args=(Folds(4, 3),))
    job.start()
    job.join()
