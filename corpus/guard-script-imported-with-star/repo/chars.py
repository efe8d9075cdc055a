import multiprocessing as mp


def encode(word):
    return [ord(c) - 97 for c in word], mp.current_process().name != 'MainProcess'
