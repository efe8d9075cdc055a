from concurrent.futures import ProcessPoolExecutor
from io_utils import shard_mean

SHARDS = [[1, 3], [5, 7]]

# takes a while on the full set
with ProcessPoolExecutor(1) as ex:
    per_shard = list(ex.map(shard_mean, SHARDS))
MEAN = sum(m for m, _ in per_shard) / len(per_shard)
