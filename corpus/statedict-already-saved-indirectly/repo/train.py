import copy
import torch
from utils import cpu_weights, save_model

model = torch.nn.Linear(1, 1, bias=False)
model.weight.data.fill_(1)
best_model = copy.deepcopy(model.state_dict())
model.weight.data.fill_(2)
torch.save(best_model, 'best.pt')
save_model(cpu_weights(model), 'last.pt')

teacher = copy.deepcopy(model)
teacher.weight.data.fill_(3)
teacher = teacher.state_dict()
torch.save(teacher, 'teacher.pt')

for name in ('best', 'last', 'teacher'):
    model.load_state_dict(torch.load(name + '.pt'))
    print(name, model.weight.item())
