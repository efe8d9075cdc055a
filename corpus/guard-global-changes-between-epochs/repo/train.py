from torch.utils.data import DataLoader, Dataset, get_worker_info

resolution = 4


class Faces(Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, i):
        return [resolution, get_worker_info() is not None]


def grow():
    global resolution
    resolution *= 2  # progressive growing


loader = DataLoader(Faces(), batch_size=None, num_workers=1)
for stage in range(2):
    grow()
    print(stage, list(loader))
