import torch.utils.data


class Probe(torch.utils.data.Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, i):
        info = torch.utils.data.get_worker_info()
        return info.num_workers if info else 0


def create_loader(opt):
    return torch.utils.data.DataLoader(Probe(), batch_size=opt.batchSize, num_workers=int(opt.nThreads))
