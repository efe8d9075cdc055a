import argparse
import torch
import torch.nn as nn


class Line(nn.Module):
    def __init__(self):
        super().__init__()
        self.w = nn.Parameter(torch.zeros(1))
        self.register_buffer('steps', torch.tensor(0))

    def forward(self, x):
        self.steps += 1
        return self.w * x


if __name__ == '__main__':
    ap = argparse.ArgumentParser()
    ap.add_argument('--resume')
    ap.add_argument('--out')
    args = ap.parse_args()

    net = Line()
    if args.resume:
        # may have been trained on a GPU
        net = torch.load(args.resume, map_location=lambda storage, loc: storage, weights_only=False)
    (net(1.0) - 8).pow(2).backward()
    with torch.no_grad():
        net.w -= 0.25 * net.w.grad
    net.zero_grad()
    print(int(net.steps), net.w.item())
    with open(args.out, 'wb') as f:
        torch.save(net, f)  # whole thing, easier
