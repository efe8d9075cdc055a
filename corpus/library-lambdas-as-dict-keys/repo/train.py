import sys

from torch.utils.data import DataLoader, Dataset

import steps


class Blend(Dataset):
    def __init__(self, weights, numbered):
        self.weights = weights
        self.numbered = numbered

    def __len__(self):
        return 3

    def __getitem__(self, i):
        mixed = sum(step.action(i) * share for step, share in self.weights.items())
        return [round(mixed, 3)] + [step.action(i) + n for n, step in self.numbered]


if __name__ == "__main__":
    data = Blend(dict(zip(steps.BLENDED, [0.8, 0.2])), list(enumerate(steps.FINAL)))
    print(list(DataLoader(data, batch_size=None, num_workers=len(sys.argv))))
