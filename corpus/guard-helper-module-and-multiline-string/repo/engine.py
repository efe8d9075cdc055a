import multiprocessing
from concurrent.futures import ProcessPoolExecutor


def count_words(text):
    return len(text.split()), len(text), multiprocessing.current_process().name != 'MainProcess'


class Evaluator:
    def __init__(self, jobs):
        self.jobs = jobs

    def _map(self, texts):
        with ProcessPoolExecutor(self.jobs) as ex:
            return list(ex.map(count_words, texts))

    def run(self, texts):
        return self._map([t for t in texts if t])
