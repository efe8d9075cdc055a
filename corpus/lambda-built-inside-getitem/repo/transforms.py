class Compose:
    def __init__(self, steps):
        self.steps = steps

    def __call__(self, x):
        for step in self.steps:
            x = step(x)
        return x


def get_transform(opt, params):
    steps = [lambda row: row[params['x']:params['x'] + opt.size]]
    if params['flip']:
        steps.append(lambda row: row[::-1])
    return Compose(steps)
