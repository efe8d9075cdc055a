import multiprocessing as mp
from store import FeatureStore


def score(store):
    print(store.get('cat') + store.get('dog'), mp.current_process().name != 'MainProcess')


if __name__ == '__main__':
    store = FeatureStore('feats')
    store.get('cat')
    p = mp.Process(target=score, args=(store,))
    p.start()
    p.join()
    store.close()
    print('closed:', store.env is None, 'cached:', sorted(store.cache))
    print(FeatureStore('feats').get('dog'))  # reopen for the final report
