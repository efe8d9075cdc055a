import h5py
import lmdb

with lmdb.open('words', map_size=1 << 20) as env, env.begin(write=True) as txn:
    txn.put(b'0', b'left')
    txn.put(b'1', b'right')
with h5py.File('y.h5', 'w') as f:
    f['y'] = [4, 5]
