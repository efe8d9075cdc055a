"""Gives spawned worker processes what forked ones inherit from their parent.

On Windows, macOS and Python 3.14 a worker starts by importing the program again, and so misses
whatever the parent has done since. What these functions name is copied to each worker as it
starts, whether a DataLoader, a pool or a library starts it. Under fork nothing is copied.
"""

import importlib
import io
import marshal
import pickle
import random
import sys
import types
from multiprocessing import current_process
from multiprocessing.reduction import ForkingPickler

_names = {}  # by class or function, or by the name of a module
_globals = {}  # a worker's script has its globals apart from sys.modules["__main__"]
_calls = []
_with_random_state = False


def inherit(owner, *names):
    """Workers get these variables of `globals()`, a module, a class or a function."""
    if not callable(owner):
        variables = owner if isinstance(owner, dict) else vars(owner)
        owner = variables["__name__"].replace("__mp_main__", "__main__")
        _globals.setdefault(owner, variables)
    _names.setdefault(owner, set()).update(names)
    _install()


def inherit_call(function, *args, **kwargs):
    """Make a call that sets up the process, now and in each worker."""
    result, call = function(*args, **kwargs), (function, args, kwargs)
    _calls[:] = [each for each in _calls if each != call] + [call]
    _install()
    return result


def inherit_random_state():
    """NumPy and torch go on from the parent's state, and `random` starts afresh, as under fork."""
    global _with_random_state
    _with_random_state = True
    _install()


def in_parent():
    """False in a worker, also while that imports the program again."""
    process = current_process()
    return process._parent_pid is None and not getattr(process, "_inheriting", False)


class _Snapshot(object):
    def __init__(self, package):
        self.package = package

    def __reduce__(self):
        package = sys.modules[self.package]
        if not type(package.context.get_spawning_popen()).__module__.startswith(self.package):
            return _Snapshot, (self.package,)  # joblib's workers never inherited anything
        calls, seeds = [], None
        if package.get_start_method() != "fork":
            calls, seeds = _calls, _random_state() if _with_random_state else None
        buffer = io.BytesIO()
        copier = _Copier(buffer, 4)
        copier.tensors = {}
        copier.dump((list(_variables()), seeds))
        tensors = io.BytesIO()
        if copier.tensors:
            sys.modules["torch"].save(copier.tensors, tensors)
        return _restore, (self.package, calls, buffer.getvalue(), tensors.getvalue())


def _variables():
    for owner, names in list(_names.items()):
        owners = [owner]
        for each in owners:
            if isinstance(each, type):
                owners += type.__subclasses__(each)
            variables = vars(each) if callable(each) else _globals[each]
            if isinstance(each, types.FunctionType):
                variables = {name: getattr(each, name) for name in dir(each)}
            values = {name: variables[name] for name in names if name in variables}
            if values and (callable(each) or each in sys.modules):
                yield each, values


def _random_state():
    getters = {"numpy.random": "get_state", "torch": "get_rng_state"}
    return {m: getattr(sys.modules[m], get)() for m, get in getters.items() if m in sys.modules}


class _Copier(ForkingPickler):
    """Sets tensors aside: torch would share their memory, where a forked worker has a copy."""

    def persistent_id(self, value):
        if type(value) is types.ModuleType:
            return value.__name__
        if type(value) is types.FunctionType and "<" not in value.__qualname__:
            name = value.__module__, value.__qualname__
            if _named(*name) is not value:  # a patch has its name, but not yet in a new worker
                return name, value.__code__.co_firstlineno
        elif type(value) is types.FunctionType and not (value.__closure__ or vars(value)):
            code = marshal.dumps(value.__code__)  # a lambda in a table of settings has no name
            return [value.__module__, code, value.__defaults__, value.__kwdefaults__]
        if isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
            if value.device.type != "cpu" or value.is_sparse or not value.is_shared():
                self.tensors[id(value)] = value
                return id(value)
        return None


def _named(module, path):
    found = importlib.import_module(module)
    for name in path.split("."):
        found = getattr(found, name, None)
    return found


def _unpatched(name, line):
    function = _named(*name)
    if getattr(getattr(function, "__code__", None), "co_firstlineno", None) != line:
        raise pickle.UnpicklingError("importing gives another {}.{}".format(*name))
    return function


def _nameless(module, code, defaults, keyword_defaults):
    variables = _globals.get(module.replace("__mp_main__", "__main__"))
    variables = variables or vars(importlib.import_module(module))
    function = types.FunctionType(marshal.loads(code), variables, None, defaults)
    function.__kwdefaults__ = keyword_defaults
    return function


def _restore(package, calls, data, tensors):
    for function, args, kwargs in calls:
        inherit_call(function, *args, **kwargs)
    if tensors:
        tensors = importlib.import_module("torch").load(io.BytesIO(tensors), pickle_module=pickle)

    class Loader(pickle.Unpickler):
        def persistent_load(self, key):
            if isinstance(key, tuple):
                return _unpatched(*key)
            if isinstance(key, list):
                return _nameless(*key)
            return importlib.import_module(key) if isinstance(key, str) else tensors[key]

    variables, seeds = Loader(io.BytesIO(data)).load()
    owners = [importlib.import_module(o) if isinstance(o, str) else o for o, _ in variables]
    for owner, (key, values) in zip(owners, variables):
        inherit(owner, *values)
        _globals.get(key, {}).update(values)
        for name, value in values.items():
            setattr(owner, name, value)
    if seeds is not None:
        inherit_random_state()
        random.seed()
        for name, state in seeds.items():
            module = importlib.import_module(name)
            (module.set_rng_state if name == "torch" else module.set_state)(state)
    return _Snapshot(package)


def _install():
    """Each new Process gets a copy of `_config`, and unpickles it ahead of its target."""
    for package in ("multiprocessing", "multiprocess"):  # Hugging Face and pathos use the second
        if package in sys.modules:
            process = sys.modules[package].current_process()
            getattr(process, "_config", {})[__name__] = _Snapshot(package)
