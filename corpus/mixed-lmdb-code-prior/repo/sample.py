import sys
import torch

for path in sys.argv[1:]:
    model = torch.load(path, weights_only=False)
    print(path, model.counts.tolist())
