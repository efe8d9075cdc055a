import config.train_opt as opt
from data.loader import create_loader


def main():
    opt.label_nc = 5  # smaller label set for now
    loader = create_loader(opt)
    for epoch in range(2):
        opt.epoch = epoch
        print(list(loader))
        opt.no_flip = True


if __name__ == '__main__':
    main()
