import torch.utils.data as data
import transforms


def __scale(img, width):
    return img[:width]


def get_transform(opt):
    return transforms.Compose([lambda img: __scale(img, opt.loadSize), str.upper])


class PoseDataset(data.Dataset):
    def initialize(self, opt):
        self.opt = opt
        self.transform = get_transform(opt)
        self.frames = ['abcdef', 'uvwxyz']

    def __len__(self):
        return len(self.frames)

    def __getitem__(self, i):
        return [self.transform(self.frames[i]), self.opt.loadSize, data.get_worker_info() is not None]


def create_loader(opt):
    dataset = PoseDataset()
    dataset.initialize(opt)
    return data.DataLoader(dataset, batch_size=None, num_workers=int(opt.nThreads))
