import argparse

from torch.utils.data import DataLoader


def main():
    args = argparse.ArgumentParser().parse_args()
    args.scale = 3
    args.log = open("log.txt", "a")
    loader = DataLoader(range(3), num_workers=1, collate_fn=lambda rows: rows[0] * args.scale)
    print(list(loader))
    args.log.write("done")


if __name__ == "__main__":
    main()
