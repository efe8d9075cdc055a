import multiprocessing as mp


def score_pair(pair):
    left, right = pair
    return shared_table[left] + shared_table[right], mp.current_process().name != 'MainProcess'


def score_all(table, pairs, jobs):
    global shared_table
    shared_table = table  # too large to send with every task
    if jobs > 1:
        with mp.Pool(jobs) as pool:
            return pool.map(score_pair, pairs)
    return [score_pair(p) for p in pairs]
