"""A small network, and scripts that use it."""

import textwrap

NET = """
    import torch
    from torch import nn


    class Net(nn.Module):
        def __init__(self, width=3):
            super().__init__()
            self.body = nn.Linear(2, width)
            self.norm = nn.BatchNorm1d(width)
            self.head = nn.Linear(width, 2)

        def forward(self, x):
            return self.head(self.norm(self.body(x)))


    class Critic(nn.Module):
        def __init__(self):
            super().__init__()
            self.score = nn.Linear(2, 1)

        def forward(self, x):
            return self.score(x)


    X = torch.tensor([[1.0, 2.0], [3.0, 5.0], [-1.0, 0.5]])


    def fit(model, optimizer=None):
        optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.1)
        optimizer.zero_grad()
        model(X).pow(2).mean().backward()
        optimizer.step()
"""
HEADER = (
    "import copy\nimport os\nimport sys\nimport torch\nfrom torch import nn\n"
    "from net import X, Critic, Net, fit\n"
)


def repo(**scripts):
    return {"net.py": NET} | {
        f"{name}.py": HEADER + textwrap.dedent(text) for name, text in scripts.items()
    }
