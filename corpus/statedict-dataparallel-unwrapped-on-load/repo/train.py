import sys
import torch
from net import Head

model = Head()
model = torch.nn.DataParallel(model)
for p in model.parameters():
    p.data.fill_(float(sys.argv[1]))
torch.save(model, 'net.pth')
