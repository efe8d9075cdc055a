import h5py

with h5py.File('faces.h5', 'w') as f:
    f['pixels'] = [32, 64]
