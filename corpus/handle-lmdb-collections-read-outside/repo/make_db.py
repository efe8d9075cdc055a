import lmdb

for name, values in [('shard0', 'ab'), ('shard1', 'c'), ('depth', 'xyz'), ('mask', '010')]:
    with lmdb.open(name + '.db', map_size=1 << 20) as env, env.begin(write=True) as txn:
        for i, v in enumerate(values):
            txn.put(b'%d' % i, v.encode())
