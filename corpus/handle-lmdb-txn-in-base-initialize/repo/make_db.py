import os
import lmdb

os.makedirs('data')
with lmdb.open('data/train', map_size=1 << 20) as env, env.begin(write=True) as txn:
    for key, word in [(b'a', b'Stop'), (b'b', b'EXIT')]:
        txn.put(key, word)
