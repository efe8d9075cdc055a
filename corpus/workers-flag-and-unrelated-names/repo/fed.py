from concurrent.futures import ThreadPoolExecutor

SETTINGS = {'num_workers': 3, 'rounds': 1}  # simulated clients


class DataLoader:
    """Deals the samples out to the clients."""

    def __init__(self, samples, num_workers=2):
        self.parts = [samples[i::num_workers] for i in range(num_workers)]


def fetch_all(names, num_workers=4):
    with ThreadPoolExecutor(max_workers=num_workers) as ex:
        return list(ex.map(len, names))
