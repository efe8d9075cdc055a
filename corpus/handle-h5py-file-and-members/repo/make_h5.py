import h5py
import numpy as np

with h5py.File('clouds.h5', 'w') as f:
    f['train/points'] = np.arange(6).reshape(3, 2)
    f['train/label'] = [1, 0, 1]
    f['train'].attrs['scale'] = 10
