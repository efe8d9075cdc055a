import lmdb

env = lmdb.open('codes', map_size=1 << 20)
with env.begin(write=True) as txn:
    for i, code in enumerate([2, 0, 2]):
        txn.put(b'%d' % i, b'%d' % code)
