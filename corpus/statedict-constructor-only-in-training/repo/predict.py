import torch

scorer = torch.load('out/scorer.pth', map_location='cpu').eval()
print(scorer(torch.tensor([1., 2., 3.])).item())
