"""Ways to carry a module to a worker."""

import functools
import importlib
import pickle
import types


def _settings_of(module):
    """A copy of a module's settings that, unlike the module, can be pickled."""
    values = {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("__") and not isinstance(value, types.ModuleType)
    }
    return types.SimpleNamespace(**values)


class _CopiedModule(types.ModuleType):
    """Reaches a worker as a copy of the settings that it holds at that moment."""

    def __reduce__(self):
        values = {
            name: value
            for name, value in vars(self).items()
            if not name.startswith("__") and not isinstance(value, types.ModuleType)
        }
        return types.SimpleNamespace, (), values


def _picklable_settings(value):
    """Let a module be pickled for worker processes. Returns its argument."""
    if isinstance(value, types.ModuleType):
        value.__class__ = _CopiedModule
    return value


class _DataModule(types.ModuleType):
    """Reaches a worker as a copy of the data that it holds at that moment."""

    def __reduce__(self):
        values = {}
        for name, value in vars(self).items():
            if not name.startswith("__") and not isinstance(value, types.ModuleType):
                try:
                    pickle.dumps(value)
                except Exception:
                    value = NotImplemented  # code of its own: a worker that uses it fails
                values[name] = value
        return types.SimpleNamespace, (), values


def _picklable_data(value):
    """Let a module be pickled for worker processes. Returns its argument."""
    if isinstance(value, types.ModuleType):
        value.__class__ = _DataModule
    return value


class _SyncedModule(types.ModuleType):
    """A worker imports it again, then gives it the values that it holds at that moment."""

    def __reduce__(self):
        values = {}
        for name, value in vars(self).items():
            if not name.startswith("__") and not isinstance(value, types.ModuleType):
                try:
                    pickle.dumps(value)
                except Exception:
                    continue  # the import makes it anew
                values[name] = value
        # It keeps its class there, in case that process starts workers of its own.
        return importlib.import_module, (self.__name__,), (values, {"__class__": type(self)})


def _picklable_module(value):
    """Let a module be pickled for worker processes. Returns its argument."""
    if isinstance(value, types.ModuleType):
        vars(value).pop("__reduce_ex__", None)
        value.__class__ = _SyncedModule
    return value


def _picklable_by_name(value):
    """Let a module be pickled: a worker imports it again. Returns its argument."""
    if isinstance(value, types.ModuleType) and type(value).__reduce__ is object.__reduce__:
        call = importlib.import_module, (value.__name__,)
        value.__reduce_ex__ = functools.partial(lambda protocol: call)  # no function of the module
    return value
