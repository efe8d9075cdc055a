"""A project with one fault, which only shows when both of its files are read."""

FAULTY = {
    "data/scale.py": """\
class Scale:
    def __init__(self):
        self.apply = lambda x: x * 2

    def __call__(self, x):
        return self.apply(x)
""",
    "train.py": """\
import multiprocessing

from data.scale import Scale

if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        print(pool.map(Scale(), [1, 2]))
""",
}
