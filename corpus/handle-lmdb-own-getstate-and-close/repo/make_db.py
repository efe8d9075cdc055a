import lmdb

with lmdb.open('feats', map_size=1 << 20) as env, env.begin(write=True) as txn:
    txn.put(b'cat', b'0.25')
    txn.put(b'dog', b'0.75')
