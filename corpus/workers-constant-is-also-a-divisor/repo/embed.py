import sys
from torch.utils.data import DataLoader, get_worker_info

NUM_WORKERS = 2


def collate(chunk):
    return sum(chunk), get_worker_info() is not None


def main():
    items = list(range(8))
    chunk = len(items) // NUM_WORKERS  # one chunk each
    loader = DataLoader(items, batch_size=chunk, num_workers=NUM_WORKERS, collate_fn=collate)
    for total, in_worker in loader:
        print('chunk sum', total)
        if '--verbose' in sys.argv:
            print('  in worker:', in_worker)


if __name__ == '__main__':
    main()
