from multiprocessing.pool import ThreadPool as Pool

from torch.utils.data import DataLoader
import utils

loader = DataLoader([3, 1, 4, 1], batch_size=2)
batches = [b.tolist() for b in loader]

# threads are plenty for this
with Pool(2) as pool:
    for name in sorted(utils.METRICS):
        print(name, pool.map(utils.METRICS[name], batches))
