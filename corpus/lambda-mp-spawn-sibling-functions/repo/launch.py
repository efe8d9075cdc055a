import argparse
from multiprocessing import current_process

import torch.multiprocessing as mp


def main():
    ap = argparse.ArgumentParser()
    ap.add_argument('--lr', type=int)
    ap.add_argument('--name')
    ap.add_argument('--gpus', type=int, default=1)
    args = ap.parse_args()

    def lr_at(step):
        return args.lr // 2 ** step  # halve every step

    def run(rank, steps):
        # only rank 0 talks
        if rank == 0:
            print(f'{args.name}: {[lr_at(s) for s in range(steps)]}')
            print('in worker:', current_process().name != 'MainProcess')

    mp.spawn(run, args=(3,), nprocs=args.gpus, join=True)
    print('final lr', lr_at(3))


if __name__ == '__main__':
    main()
