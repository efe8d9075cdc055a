import argparse
import multiprocessing as mp


class Padder:
    def __init__(self, width):
        self.width = width

    def pad(self, word):
        return word.ljust(self.width, '_')


def consume(batcher, words):
    print(batcher(words), mp.current_process().name != 'MainProcess')


def main(opts):
    if opts.width:
        padder = Padder(opts.width)
    elif opts.preset:
        padder = Padder({'narrow': 3, 'wide': 5}[opts.preset])
    print('ready:', padder.width, flush=True)

    def make_batch(words):
        return [padder.pad(w) for w in words]

    job = mp.Process(target=consume, args=(make_batch, ['ab', 'cde']))
    job.start()
    job.join()


if __name__ == '__main__':
    cli = argparse.ArgumentParser()
    cli.add_argument('--width', type=int)
    cli.add_argument('--preset')
    main(cli.parse_args())
