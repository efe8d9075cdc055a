import lmdb

with lmdb.open('all.lmdb', map_size=1 << 20) as env, env.begin(write=True) as txn:
    for key in ['train/0', 'train/1', 'val/0']:
        txn.put(key.encode(), key.upper().encode())
