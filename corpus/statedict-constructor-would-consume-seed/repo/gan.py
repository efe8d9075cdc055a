from torch import nn


class Generator(nn.Module):
    def __init__(self, z_dim):
        super().__init__()
        self.fc = nn.Linear(z_dim, 1, bias=False)

    def forward(self, z):
        return self.fc(z)
