import torch

model = torch.load('model.pt')
net = torch.load('net.pth')
optimizer = torch.load('checkpoint.pth')['optimizer']
encoder = torch.load('encoder.pt')
print(model['mean'].item(), net.tolist(), optimizer, encoder.tolist())
