from torch import nn


class MLP(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.layers = nn.Sequential(*[nn.Linear(1, 1, bias=False) for _ in range(depth)])
        for p in self.parameters():
            nn.init.ones_(p)
