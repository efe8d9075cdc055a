import pickle
import sys
import lmdb

env = lmdb.open(sys.argv[1], map_size=1 << 20)
with env.begin(write=True) as txn:
    for i in range(3):
        txn.put(b'%d' % i, pickle.dumps([i, i * i]))
    txn.put(b'count', b'3')
