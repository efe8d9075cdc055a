import torch

torch.manual_seed(0)  # the seed used for the figure
G = torch.load('G.pt', weights_only=False)
G.eval()
z = torch.randint(100, (3, 2)).float()
print(G(z).flatten().tolist())
