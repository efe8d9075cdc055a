import torch.nn as nn


class Scorer(nn.Module):
    def __init__(self, n_in, temperature=1):
        super(Scorer, self).__init__()
        self.fc = nn.Linear(n_in, 1, bias=False)
        self.temperature = temperature  # not a parameter

    def forward(self, x):
        return self.fc(x) / self.temperature
