import sys
import torch
from torch_ema import ExponentialMovingAverage
import curriculums
import datasets


def train(meta, resume):
    generator = torch.nn.Linear(1, 1, bias=False)
    generator.weight.data.zero_()
    ema = ExponentialMovingAverage(generator.parameters(), decay=0.5, use_num_updates=False)
    if resume:
        ema = torch.load('ema.pth')
    for value, in_worker in datasets.get_loader(meta['dataset'], **meta):
        generator.weight.data.fill_(value)
        ema.update(generator.parameters())
        print(value, in_worker, ema.shadow_params[0].item())
    torch.save(ema, 'ema.pth')


if __name__ == '__main__':
    train(curriculums.FACES, '--resume' in sys.argv)
