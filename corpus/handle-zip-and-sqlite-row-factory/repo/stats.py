import multiprocessing
import sqlite3
from zipfile import ZipFile


class Corpus:
    def __init__(self, archive, meta):
        self.zip = ZipFile(archive)
        self.db = sqlite3.connect(meta)
        self.db.row_factory = sqlite3.Row  # columns by name
        self.ids = [r['id'] for r in self.db.execute('select id from clips order by id')]

    def duration(self, i):
        row = self.db.execute('select * from clips where id = ?', (i,)).fetchone()
        worker = multiprocessing.current_process().name != 'MainProcess'
        return row['speaker'], len(self.zip.read(row['file'])), worker


if __name__ == '__main__':
    corpus = Corpus('clips.zip', 'meta.db')
    with multiprocessing.Pool(1) as pool:
        print(pool.map(corpus.duration, corpus.ids))
