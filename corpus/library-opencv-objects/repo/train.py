import multiprocessing as mp

from frames import Frames


def load(frames):
    print(*frames[0], mp.current_process().name != 'MainProcess')


if __name__ == '__main__':
    job = mp.Process(target=load, args=(Frames(17),))
    job.start()
    job.join()
