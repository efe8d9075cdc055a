import torch

model = torch.load('best.pt', weights_only=False)
print(['%.2f' % y for y in model(torch.tensor([[6.], [10.]])).flatten().tolist()])
