LIMIT = 5

AUGS = {
    'none': lambda x: x,
    'square': lambda x: x * x,  # NOTE grows fast
    'clip': lambda x: x if x < LIMIT else LIMIT,
}


def lookup(names):
    return [AUGS[n] for n in names]
