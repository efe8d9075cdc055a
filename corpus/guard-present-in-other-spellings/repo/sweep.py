import argparse
import multiprocessing as mp

parser = argparse.ArgumentParser()
parser.add_argument('--jobs', type=int, default=4)
parser.add_argument('--base', type=int, default=2)
args = parser.parse_args()
GRID = [args.base ** k for k in range(3)]


def trial(i):
    return GRID[i], mp.current_process().name != 'MainProcess'


def main():
    with mp.Pool(args.jobs) as pool:
        print(pool.map(trial, range(len(GRID))))


if '__main__' == __name__:
    main()
