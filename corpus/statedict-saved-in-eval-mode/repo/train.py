import torch
from net import Whiten


def validate(model):
    model.eval()
    return model(torch.zeros(1, 1))


model = Whiten()
model(torch.tensor([[0.], [2.], [4.]]))
validate(model)
torch.save(model, 'best.pt')  # after validation
