import os
import torch
from utils import save_checkpoint


def main():
    if not os.path.exists('ckpt.tar'):
        epoch = 0
        model = torch.nn.Linear(1, 1, bias=False)
        torch.nn.init.zeros_(model.weight)
        optimizer = torch.optim.SGD(model.parameters(), lr=1.0, momentum=0.5)
    else:
        ckpt = torch.load('ckpt.tar', weights_only=False)
        epoch = ckpt['epoch'] + 1
        model = ckpt['model']
        optimizer = ckpt['optimizer']

    optimizer.zero_grad()
    model(torch.ones(1)).backward()
    optimizer.step()
    print(epoch, model.weight.item())
    save_checkpoint(epoch, model, optimizer)


if __name__ == '__main__':
    main()
