import os
from torch.utils.data import DataLoader as Loader, get_worker_info


def seed(n):
    return 1000 + n


def pad(batch, value):
    batch = sorted(batch, key=lambda s: -len(s))
    rows = [s + [value] * (len(batch[0]) - len(s)) for s in batch]
    return rows, os.environ.get('WORKER_TAG'), get_worker_info() is not None


def make_loader(sentences, pad_id, base):
    import random as rnd

    def seed(worker_id):
        # each worker gets its own stream
        rnd.seed(base + worker_id)
        os.environ['WORKER_TAG'] = str(rnd.randrange(100))

    return Loader(sentences, batch_size=2, num_workers=1,
                  collate_fn=lambda b: pad(b, pad_id),  # pad to the longest
                  worker_init_fn=seed)


if __name__ == '__main__':
    for batch in make_loader([[1], [2, 3], [4, 5, 6], [7]], -1, seed(1)):
        print(batch)
