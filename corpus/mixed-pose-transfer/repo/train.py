import sys
sys.path.append('./src')
import config.train_opt as opt
from pose_data import create_loader

opt.loadSize = 3  # out of memory otherwise
loader = create_loader(opt)
print('#training images = %d' % len(loader))
for epoch in range(opt.niter):
    print(epoch, list(loader))
