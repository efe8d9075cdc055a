import argparse
from torch.utils.data import DataLoader, Dataset, get_worker_info

parser = argparse.ArgumentParser()
parser.add_argument('--classes', required=True)
parser.add_argument('--offset', type=int, default=100)
parser.add_argument('--debug', action='store_true')
opt = parser.parse_args()
if opt.debug:
    opt.offset = 1
print('classes:', opt.classes)

class_to_id = {}
for n, name in enumerate(opt.classes.split(',')):
    class_to_id[name] = n + opt.offset  # 0 is background


class Pets(Dataset):
    names = ['dog', 'cat', 'dog']

    def __len__(self):
        return len(self.names)

    def __getitem__(self, i):
        return [class_to_id[self.names[i]], opt.offset, get_worker_info() is not None]


loader = DataLoader(Pets(), batch_size=None, num_workers=1)
for row in loader:
    print(row)
