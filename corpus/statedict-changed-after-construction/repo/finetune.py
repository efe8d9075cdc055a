import torch
from net import Classifier


def drop_activation(net):
    net.act = torch.nn.Identity()  # we want raw logits


model = Classifier()
drop_activation(model)
model.classes = ['ants', 'bees']
model.fc.weight.data.copy_(torch.tensor([[-2.], [3.]]))
torch.save(model, 'finetuned.pt')
