import argparse
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.dummy import Pool

import torch
from torch.utils.data import DataLoader, Dataset, get_worker_info


class Frames(Dataset):
    def __init__(self, names, ext):
        names = list(filter(lambda n: n.endswith(ext), names))
        self.names = sorted(names, key=lambda n: int(n.split('.')[0]))
        with Pool(2) as pool:  # threads, in spite of the name
            self.sizes = pool.map(lambda n: len(n) - len(ext), self.names)

    def __len__(self):
        return len(self.names)

    def __getitem__(self, i):
        return [self.names[i], self.sizes[i], get_worker_info() is not None]


def main(args):
    ds = Frames(['10.png', 'notes.txt', '9.png'], '.png')
    rows = list(DataLoader(ds, batch_size=None, num_workers=args.workers))
    t = threading.Thread(target=lambda: print(rows))
    t.start()
    t.join()
    with ThreadPoolExecutor(1) as ex:
        print(list(ex.map(lambda r: r[1] + args.workers, rows)))

    torch.save(torch.ones(1), 'w.pt')
    w = torch.load('w.pt', map_location=lambda storage, loc: storage).requires_grad_()
    opt = torch.optim.SGD([w], lr=1.0)
    sched = torch.optim.lr_scheduler.LambdaLR(opt, lambda e: 0.5 ** e)
    opt.step()
    sched.step()
    torch.save(sched.state_dict(), 'sched.pt')
    print(sched.get_last_lr())


if __name__ == '__main__':
    ap = argparse.ArgumentParser()
    ap.add_argument('--workers', type=int, default=4)
    main(ap.parse_args())
