import functools


class _SharedPartial(functools.partial):
    """Like a closure, it goes on using the same objects when its holder is deep-copied."""

    def __deepcopy__(self, memo):
        return self
