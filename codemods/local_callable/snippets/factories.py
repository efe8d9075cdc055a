"""Ways to send a worker a class or a function that pickle cannot find by name."""

import collections
import functools
import operator


class _RebuiltBy(object):
    """Lets a run-time class's objects go to a worker, which makes the class again by this call."""

    def __init__(self, *call):
        self.call = call

    def __call__(self, cls):
        from multiprocessing.reduction import ForkingPickler

        ForkingPickler.register(cls, self.reduce_object)
        cls.__rebuilt_by__ = self  # +class
        ForkingPickler.reducer_override = type(self).reduce_class  # +class
        return cls

    def reduce_class(pickler, obj):  # +class
        """The class itself can go too, from Python 3.8."""  # +class
        recipe = isinstance(obj, type) and vars(obj).get("__rebuilt_by__")  # +class
        return (operator.getitem, ([recipe], 0)) if recipe else NotImplemented  # +class

    def __reduce__(self):
        return self.call[0], self.call[1:]

    def reduce_object(self, obj):
        parts = obj.__reduce_ex__(2)
        call = tuple(self if each is type(obj) else each for each in parts[:1] + parts[1])
        return (type(self).rebuild, call) + parts[2:]

    @staticmethod
    def rebuild(function, *args):
        return function(*args)


def _picklable_class(make, *args, **kwargs):
    """`make(*args, **kwargs)`, as a class whose objects can go to a worker."""
    again = functools.partial(_picklable_class, make, *args, **kwargs)
    return _RebuiltBy(again)(make(*args, **kwargs))


def _picklable_namedtuple(name, fields, **kwargs):
    """A namedtuple type whose objects can go to a worker."""
    cls = collections.namedtuple(name, fields, **kwargs)
    return _RebuiltBy(functools.partial(_picklable_namedtuple, name, cls._fields, **kwargs))(cls)


class _Remade(object):
    """The function that `make(*args)` returns. It is pickled as that call."""

    def __init__(self, make, *args):
        self._function, self._call = make(*args), (make,) + args
        functools.update_wrapper(self, self._function, updated=())

    def __call__(self, *args, **kwargs):
        return self._function(*args, **kwargs)

    def __getattr__(self, name):
        return getattr(self._function, name)

    def __deepcopy__(self, memo):
        return self

    def __reduce__(self):
        return type(self), self._call
