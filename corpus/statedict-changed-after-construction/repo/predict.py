import torch
from net import Classifier

model = torch.load('finetuned.pt', weights_only=False)
model.eval()
print(list(zip(model.classes, model(torch.ones(1)).tolist())))
