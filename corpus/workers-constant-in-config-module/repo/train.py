import torch
import config.train_opt as opt
from loader import create_loader

if __name__ == '__main__':
    torch.set_num_threads(opt.blasThreads)
    print('workers seen:', [int(b) for b in create_loader(opt)])
