import sys
import torch
from net import Head

model = Head()
for path in sys.argv[1:]:
    # single GPU here, so strip the wrapper
    model.load_state_dict(torch.load(path, weights_only=False).module.state_dict())
    print(path, model(torch.ones(2)).item())
