from itertools import cycle

from backgrounds import Backgrounds


class Blend:
    def __init__(self):
        self.supply = cycle(Backgrounds().as_loader())

    def __call__(self, value):
        return value + next(self.supply).item()
