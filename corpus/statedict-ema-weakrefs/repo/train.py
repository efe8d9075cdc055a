import argparse
import os
import torch
from torch_ema import ExponentialMovingAverage

ap = argparse.ArgumentParser()
ap.add_argument('--dir', default='.')
ap.add_argument('--resume', action='store_true')
opt = ap.parse_args()

generator = torch.nn.Linear(1, 1, bias=False)
generator.weight.data.zero_()
ema = ExponentialMovingAverage(generator.parameters(), decay=0.5, use_num_updates=False)
if opt.resume:
    generator.load_state_dict(torch.load(os.path.join(opt.dir, 'generator.pth')))
    ema = torch.load(os.path.join(opt.dir, 'ema.pth'), map_location='cpu')

generator.weight.data += 8  # one "step"
ema.update(generator.parameters())
print(generator.weight.item(), ema.shadow_params[0].item())
torch.save(ema, os.path.join(opt.dir, 'ema.pth'))
torch.save(generator.state_dict(), os.path.join(opt.dir, 'generator.pth'))
