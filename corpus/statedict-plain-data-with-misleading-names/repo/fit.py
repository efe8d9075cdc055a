import torch


def fit_gaussian(x):
    return {'mean': x.mean(), 'max': x.max()}


x = torch.tensor([[1., 3.], [2., 6.]])
model = fit_gaussian(x)
torch.save(model, 'model.pt')

net = x[:, 1] - x[:, 0]  # net change per row
torch.save(net, 'net.pth')

optimizer = ['sgd', 'adam']  # the ones tried so far
torch.save({'optimizer': optimizer, 'epoch': 3}, 'checkpoint.pth')

encoder = torch.nn.Flatten(0)
torch.save(encoder(x), 'encoder.pt')
