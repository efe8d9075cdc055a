import multiprocessing as mp


def show_all(items):
    print([items[i] for i in range(len(items))], mp.current_process().name != 'MainProcess')
