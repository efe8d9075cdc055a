import argparse
import torch.utils.data
from fed import SETTINGS, DataLoader, fetch_all


def collate(batch):
    return batch, torch.utils.data.get_worker_info() is not None


if __name__ == '__main__':
    ap = argparse.ArgumentParser()
    ap.add_argument('-j', '--num_workers', type=int, default=4)
    args = ap.parse_args()
    sizes = fetch_all(['a', 'bb', 'ccc', 'dddd'], num_workers=2)
    clients = DataLoader(sizes, num_workers=3)
    assert len(clients.parts) == SETTINGS['num_workers']
    print(list(torch.utils.data.DataLoader(clients.parts, 3, num_workers=args.num_workers, collate_fn=collate)))
