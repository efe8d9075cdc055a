"""Small repositories whose verdict rests on one fact that is far from the fault."""

from .trees import as_files

_ROWS = """
class Rows:
    def __init__(self, transform):
        self.transform = transform

    def __len__(self):
        return 2

    def __getitem__(self, i):
        return self.transform(i)
"""
_TRAPS = {
    "view-filled-through-the-loader": {
        "data.py": """
            class Rows:
                def __init__(self):
                    self.samples = {"a": 1}
                    self.labels = self.samples.values()

                def __len__(self):
                    return len(self.labels)

                def __getitem__(self, i):
                    return list(self.labels)[i]

            def add_label(loader):
                loader.dataset.samples["b"] = 2
            """,
        "train.py": """
            from torch.utils.data import DataLoader
            from data import Rows, add_label

            if __name__ == "__main__":
                loader = DataLoader(Rows(), num_workers=1)
                add_label(loader)
                print(list(loader))
            """,
    },
    "lambda-through-a-factory": {
        "rows.py": _ROWS,
        "steps.py": """
            class Compose:
                def __init__(self, steps):
                    self.steps = steps

                def __call__(self, x):
                    for step in self.steps:
                        x = step(x)
                    return x

            def pipeline(*extra):
                return Compose([abs, *extra])
            """,
        "train.py": """
            from torch.utils.data import DataLoader
            from rows import Rows
            from steps import pipeline

            if __name__ == "__main__":
                print(list(DataLoader(Rows(pipeline(lambda x: x + 1)), num_workers=1)))
            """,
    },
    "capture-rebound-after-a-helper-kept-it": {
        "rows.py": _ROWS,
        "train.py": """
            from torch.utils.data import DataLoader
            from rows import Rows

            def make_loader(transform):
                return DataLoader(Rows(transform), num_workers=1)

            def main():
                scale = 1
                transform = lambda x: x * scale
                loader = make_loader(transform)
                for scale in (2, 3):
                    print(list(loader))

            if __name__ == "__main__":
                main()
            """,
    },
    "attribute-changed-by-another-file": {
        "data.py": """
            class Crops:
                def __init__(self, size):
                    self.size = size
                    self.crop = lambda row: row[: self.size]

                def __len__(self):
                    return 1

                def __getitem__(self, i):
                    return sum(self.crop([1] * 10))
            """,
        "schedule.py": """
            def next_stage(loader):
                loader.dataset.size *= 2
            """,
        "train.py": """
            from torch.utils.data import DataLoader
            from data import Crops
            from schedule import next_stage

            if __name__ == "__main__":
                loader = DataLoader(Crops(2), num_workers=1)
                for epoch in range(2):
                    next_stage(loader)
                    print(list(loader))
            """,
    },
    "handle-replaced-by-another-file": {
        "data.py": """
            class Bytes:
                def __init__(self, path):
                    self.stream = open(path, "rb")

                def __len__(self):
                    return 2

                def __getitem__(self, i):
                    self.stream.seek(i)
                    return self.stream.read(1)[0]
            """,
        "splits.py": """
            def switch(data, stream):
                data.stream = stream
            """,
        "train.py": """
            import splits
            from torch.utils.data import DataLoader
            from data import Bytes

            if __name__ == "__main__":
                data = Bytes(__file__)
                splits.switch(data, open(splits.__file__, "rb"))
                print(list(DataLoader(data, num_workers=1)))
            """,
    },
    "global-set-by-another-file": {
        "config.py": """
            scale = 1

            def configure(value):
                global scale
                scale = value

            def scaled(x):
                return x * scale
            """,
        "rows.py": _ROWS,
        "train.py": """
            import os
            from torch.utils.data import DataLoader
            from config import configure, scaled
            from rows import Rows

            if __name__ == "__main__":
                configure(len(os.listdir()))
                print(list(DataLoader(Rows(scaled), num_workers=1)))
            """,
    },
    "model-changed-by-a-helper-before-the-save": {
        "net.py": """
            import torch

            class Net(torch.nn.Module):
                def __init__(self):
                    super().__init__()
                    self.head = torch.nn.Linear(2, 2)

            def widen(net, classes):
                net.head = torch.nn.Linear(2, classes)
            """,
        "train.py": """
            import torch
            from net import Net, widen

            net = Net()
            widen(net, 5)
            torch.save(net, "net.pt")
            """,
        "serve.py": """
            import torch

            print(torch.load("net.pt", weights_only=False).head)
            """,
    },
}
TRAPS = {name: as_files(files) for name, files in _TRAPS.items()}
