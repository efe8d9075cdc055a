import argparse
import multiprocessing as mp
from concurrent.futures import ProcessPoolExecutor


def crop(text):
    return text[:args.size].ljust(args.size, FILL), mp.current_process().name != 'MainProcess'


if __name__ == '__main__':
    parser = argparse.ArgumentParser()
    parser.add_argument('--size', type=int, default=8)
    args = parser.parse_args()
    FILL = '_'  # same as in the tokenizer
    print('cropping to', args.size)
    with ProcessPoolExecutor(1) as ex:
        for out in ex.map(crop, ['ab', 'abcdefg']):
            print(out)
