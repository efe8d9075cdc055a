import torch


def save_model(model, path):
    torch.save(model, path)  # callers pass the weights


def cpu_weights(net):
    return {k: v.cpu() for k, v in net.state_dict().items()}
