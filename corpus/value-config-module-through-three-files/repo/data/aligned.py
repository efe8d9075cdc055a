from torch.utils.data import Dataset, get_worker_info


class Aligned(Dataset):
    def initialize(self, opt):
        self.opt = opt

    def __len__(self):
        return 1

    def __getitem__(self, i):
        opt = self.opt
        return [opt.dataroot, opt.label_nc, opt.no_flip, getattr(opt, 'epoch', None), get_worker_info() is not None]
