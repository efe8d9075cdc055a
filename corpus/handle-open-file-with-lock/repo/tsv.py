from threading import Lock


class TsvReader:
    def __init__(self, path):
        self.offsets = [0]
        with open(path, 'rb') as f:
            for line in f:
                self.offsets.append(self.offsets[-1] + len(line))
        self.fp = open(path, 'rb')
        self.lock = Lock()  # seek+read must not interleave

    def row(self, i):
        with self.lock:
            self.fp.seek(self.offsets[i])
            return self.fp.readline().decode().strip().split('\t')
