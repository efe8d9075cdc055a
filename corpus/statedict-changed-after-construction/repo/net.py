import torch.nn as nn


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(1, 2, bias=False)
        self.act = nn.ReLU()
        self.classes = ['0', '1']

    def forward(self, x):
        return self.act(self.fc(x))
