import torch


def save_checkpoint(epoch, model, optimizer):
    state = {'epoch': epoch,
             'model': model,
             'optimizer': optimizer}  # has the momentum
    torch.save(state, 'ckpt.tar')
