import multiprocessing as mp


def shard_mean(shard):
    return sum(shard) / len(shard), mp.current_process().name != 'MainProcess'
