import torch.utils.data


def create_dataset(opt):
    from data.aligned import Aligned
    dataset = Aligned()
    dataset.initialize(opt)
    return dataset


def create_loader(opt):
    return torch.utils.data.DataLoader(create_dataset(opt), batch_size=None, num_workers=1)
