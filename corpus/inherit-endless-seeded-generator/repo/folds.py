import random


class Folds:
    def __init__(self, rows, steps):
        self.steps = steps
        self.draws = self.draw_forever(rows, seed=7)

    @staticmethod
    def draw_forever(rows, seed):
        dice = random.Random(seed)
        while True:
            yield dice.sample(range(rows), 2)

    def __len__(self):
        return self.steps

    def __getitem__(self, index):
        return next(self.draws)
