import torch


class Prior(torch.nn.Module):
    def __init__(self, n_codes):
        super().__init__()
        self.register_buffer('counts', torch.zeros(n_codes))

    def forward(self, codes):
        self.counts += torch.bincount(codes, minlength=len(self.counts))
