import stats
from stats import MEAN

if __name__ == '__main__':
    print(stats.per_shard)
    print([x - MEAN for x in stats.SHARDS[0]])
