import torch

# works for any depth
net = torch.load('mlp.pt', map_location='cpu', weights_only=False)
print(len(net.layers), net.layers(torch.ones(1)).item())
