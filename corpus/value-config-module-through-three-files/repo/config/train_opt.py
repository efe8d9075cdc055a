import os

dataroot = os.path.join('data', 'train')
label_nc = 18
no_flip = False
