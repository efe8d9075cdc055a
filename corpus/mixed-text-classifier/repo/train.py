import argparse
from torch.utils.data import DataLoader
from corpus import Corpus

ap = argparse.ArgumentParser()
ap.add_argument('--max-len', type=int, default=50)
args = ap.parse_args()

corpus = Corpus('reviews.txt', ['fine', 'dull'])
print(len(corpus), 'reviews')


def pad(batch, n):
    batch.sort(key=lambda row: -len(row[0]))  # packing wants longest first
    return [((ids + [0] * n)[:n], label, in_worker) for ids, label, in_worker in batch]


loader = DataLoader(corpus, batch_size=2, num_workers=1, collate_fn=lambda b: pad(b, args.max_len))
for step, batch in enumerate(loader):
    print(step, batch)
