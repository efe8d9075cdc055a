import os
import torch
from nets import Scorer

os.makedirs('out', exist_ok=True)
clf = Scorer(3, temperature=4)
torch.nn.init.constant_(clf.fc.weight, 2.0)  # stands in for training
torch.save(clf, os.path.join('out', 'scorer.pth'))
