import torch
from gan import Generator

G = Generator(2)
torch.nn.init.ones_(G.fc.weight)
torch.save(G, 'G.pt')
