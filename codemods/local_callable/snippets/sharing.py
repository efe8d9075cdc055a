import functools
import inspect
import types


class _SharedPartial(functools.partial):
    """Like a closure, it goes on using the same objects when its holder is deep-copied."""

    def __deepcopy__(self, memo):
        return self

    def __call__(*args, **kwargs):  # or a partial of this one would unwrap it
        return functools.partial.__call__(*args, **kwargs)


class _Closure(_SharedPartial):
    # It also answers as its function does, keeps attributes, and can be a method.
    __doc__ = property(lambda self: self.func.__doc__)

    def __getattr__(self, name):
        if name == "__signature__":
            return inspect.signature(functools.partial(self.func, *self.args, **self.keywords))
        if name in ("__name__", "__qualname__", "__annotations__"):
            return getattr(self.func, name)
        raise AttributeError(name)

    def __get__(self, obj, cls=None):
        return self if obj is None else types.MethodType(self, obj)

    def __copy__(self):
        return self
