import sys
import torch
from dataset import Codes
from prior import Prior

model = Prior(n_codes=4)
loader = torch.utils.data.DataLoader(Codes('codes'), batch_size=3, num_workers=1)
for codes, in_worker in loader:
    model(codes)
    print(codes.tolist(), bool(in_worker.all()))
torch.save(model, sys.argv[1])  # for sample.py
