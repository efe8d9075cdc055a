import transforms as T


def get_transform(opt):
    steps = []
    steps.append(T.Lambda(lambda row: __crop(row, opt.width)))  # crop first!
    if opt.flip:
        steps += [T.Lambda(
            # left-right only
            lambda row: row[::-1])]
    return T.Compose(steps)


def __crop(row, width):
    return row[:width]
