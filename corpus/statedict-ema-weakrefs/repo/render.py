import torch

generator = torch.nn.Linear(1, 1, bias=False)
generator.load_state_dict(torch.load('generator.pth'))
ema = torch.load('ema.pth')
ema.copy_to(generator.parameters())  # smoother pictures
print('render', generator.weight.item())
