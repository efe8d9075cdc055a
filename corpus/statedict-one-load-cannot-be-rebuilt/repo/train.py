import argparse
import torch
from mlp import MLP

ap = argparse.ArgumentParser()
ap.add_argument('--depth', type=int, default=6)
ap.add_argument('--resume', action='store_true')
args = ap.parse_args()

model = MLP(args.depth)
if args.resume:
    model = torch.load('mlp.pt', weights_only=False)
for p in model.parameters():
    p.data += 1
torch.save(model, 'mlp.pt')
