import torch.nn as nn


class Whiten(nn.Module):
    def __init__(self):
        super().__init__()
        self.bn = nn.BatchNorm1d(1, momentum=1.0)

    def forward(self, x):
        return self.bn(x)
