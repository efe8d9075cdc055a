"""Ways to carry an iterator to a worker."""

import functools
import pickle


class _Restartable(object):
    """The iterator `make(*args, **kwargs)`. A worker that is sent it makes it again."""

    def __init__(self, make, *args, **kwargs):
        self.make, self.taken = functools.partial(make, *args, **kwargs), 0
        self.iterator = self.make()

    def __iter__(self):
        return self

    def __next__(self):
        # Not when it is unpickled: what it reads may be empty until then.
        if self.iterator is None:
            self.iterator = self.make()
            for _ in range(self.taken):
                next(self.iterator, None)
        self.taken += 1
        return next(self.iterator)

    def __getstate__(self):
        if self.taken:
            raise pickle.PicklingError("a worker can't go on with an iterator that has started")
        return dict(self.__dict__, iterator=None)


class _Resumable(_Restartable):
    """One that gives the same items each time, so a worker can skip those that were taken."""

    def __getstate__(self):
        return dict(self.__dict__, iterator=None)
