"""Turns a checkpoint into state_dicts and plain data, which torch.load accepts by default.

    torch.save(to_state(model), path)
    model = from_state(torch.load(path))

Each state_dict carries a recipe: the classes and attributes of its object. So `from_state` gives
back what was saved, whatever the flags of the run that loads it, and runs no constructor.
"""

import importlib
import sys
import types
import weakref
from collections import OrderedDict
from fnmatch import fnmatchcase
from functools import reduce

import torch

# What a checkpoint may name, besides torch's own layers and optimizers and the containers below.
# An entry that ends in `*` admits only classes that have a state_dict.
ALLOWED = ["__main__.*"]

_TORCH = "nn optim amp cuda.amp ao distributions _C._nn distributed.algorithms.join".split()
# The only things that loading calls.
_MAKERS = (
    "argparse:Namespace builtins:dict builtins:float builtins:frozenset builtins:int builtins:list "
    "builtins:range builtins:set builtins:slice collections:Counter collections:OrderedDict "
    "collections:defaultdict collections:deque functools:partial pathlib*Path torch:compile "
    "builtins:str datetime:* logging:getLogger types:SimpleNamespace"
).split()
_HINTS = "Dict List OrderedDict Tuple Union".split()
_PLAIN = (type(None), bool, int, float, complex, str, bytes, torch.Tensor, torch.nn.Parameter)
_RECIPE, _KIND = "__recipe__", "__kind__"


def to_state(checkpoint, bare=False):
    """With `bare`, the recipe is no key of a state_dict, so `load_state_dict` takes it as it is."""
    try:
        return _Packer(bare).pack(checkpoint, is_entry=True)
    except Exception as error:
        # The weights matter more than the form of the file.
        sys.stderr.write("Saving whole objects, which torch 2.6+ won't load: %s\n" % error)
        return checkpoint


def from_state(saved):
    """What `to_state` did not write, such as an older checkpoint, passes through."""
    return _unpack(saved, {})


def _name_of(code):
    name = code.__name__ if isinstance(code, types.BuiltinFunctionType) else code.__qualname__
    return "%s:%s" % (code.__module__, name)


def _find(name):
    module, _, path = name.partition(":")
    entries = [entry for entry in ALLOWED if fnmatchcase(module + "." + path, entry)]
    is_torch = any((module + ".").startswith("torch.%s." % part) for part in _TORCH)
    is_math = module == "torch" and (
        path in ("cat", "stack") or path.endswith("Tensor") or hasattr(torch.Tensor, path)
    )
    is_known = is_torch or is_math or _is_maker(name)
    if is_known or entries:
        found = reduce(getattr, path.split("."), importlib.import_module(module))
        is_listed = hasattr(found, "state_dict") or any(entry[-1] != "*" for entry in entries)
        # As with pickle, a class that is listed may have been imported there, by any name.
        is_model = "." not in path and isinstance(found, type) and hasattr(found, "state_dict")
        is_listed = is_listed and entries and (is_model or _name_of(found).endswith(":" + path))
        if is_listed or (is_known and _name_of(found) == name):
            return found
    raise ValueError("add '%s.%s' to ALLOWED in %s, if you trust it" % (module, path, __file__))


def _is_maker(name):
    return any(fnmatchcase(name, maker) for maker in _MAKERS)


def _may_call(maker):
    is_enum = isinstance(maker, type) and hasattr(maker, "__members__")
    return is_enum or _is_maker(_name_of(maker))


class _Packer(object):
    def __init__(self, bare):
        self.bare = bare
        # Holding each original keeps its id from being used again.
        self.done = {}

    def pack(self, value, is_entry=False):
        if type(value) in _PLAIN or isinstance(value, (torch.device, torch.dtype, torch.Size)):
            return value
        if is_entry and isinstance(value, (torch.nn.Module, torch.optim.Optimizer)):
            return self._state_dict(value)
        if type(value) is tuple:
            return tuple(self.pack(item, is_entry) for item in value)
        if id(value) not in self.done:
            is_dict = type(value) in (dict, OrderedDict) and _KIND not in value
            is_dict = is_dict and all(type(key) in _PLAIN for key in value)
            packed = type(value)() if is_dict or type(value) is list else {}
            self.done[id(value)] = packed, value
            if type(value) is list:
                packed.extend(self.pack(item, is_entry) for item in value)
            elif is_dict:
                packed.update((key, self.pack(item, is_entry)) for key, item in value.items())
                if getattr(value, "__dict__", None):
                    vars(packed).update(self.pack(vars(value)))
            else:
                packed.update(self._recipe(value))
        return self.done[id(value)][0]

    def _state_dict(self, value):
        packed = self.pack(value.state_dict())
        state = OrderedDict(packed)
        vars(state).update(getattr(packed, "__dict__", {}))
        (vars(state) if self.bare else state)[_RECIPE] = self.pack(value), dict(state)
        return state

    def _recipe(self, value):
        numpy = sys.modules.get("numpy")
        if isinstance(value, types.MethodType) and isinstance(value.__self__, torch.nn.Module):
            return {_KIND: "method", "name": value.__name__, "of": self.pack(value.__self__)}
        if type(value).__module__ == "typing" and hasattr(value, "__origin__"):
            name = "Union" if value.__origin__ is sys.modules["typing"].Union else value._name
            args = tuple(None if a is type(None) else a for a in getattr(value, "__args__", ()))
            if name in _HINTS:
                return {_KIND: "hint", "name": name, "args": self.pack(args)}
        if isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType)):
            if _find(_name_of(value)) is not value:
                raise ValueError("%s can't be found by its name" % (value))
            return {_KIND: "code", "name": _name_of(value)}
        if numpy and (type(value) is numpy.ndarray or isinstance(value, numpy.generic)):
            if value.dtype.hasobject or value.dtype.names or not value.dtype.itemsize:
                raise ValueError("a NumPy array of type %s can't be stored" % (value.dtype))
            shape = value.shape if type(value) is numpy.ndarray else None
            order = "F" if value.flags.fnc else "C"
            array = {"dtype": value.dtype.str, "shape": shape, "order": order}
            return dict(array, data=value.tobytes(order).decode("latin-1"), **{_KIND: "array"})
        if isinstance(value, weakref.ref) and (value() is None or torch.is_tensor(value())):
            return {_KIND: "lost tensor"}  # torch-ema then asks for the parameters
        if isinstance(value, torch.nn.Module) and "_orig_mod" in value._modules:
            parts = [torch.compile, (value._orig_mod,)]
        elif type(value) in (dict, OrderedDict):
            parts = [type(value), (), None, None, list(value.items())]
        else:
            parts = list(value.__reduce_ex__(2))
        maker, args, state, items, pairs = (parts + [None] * 3)[:5]
        is_new = maker.__name__ == "__newobj__"
        if not (is_new or _may_call(maker)):
            raise ValueError("a %s can't be stored" % (type(value).__name__))
        return {
            _KIND: "object" if is_new else "call",
            "args": self.pack(args if is_new else (maker,) + args),
            "items": self.pack(list(items or ())),
            "pairs": self.pack(list(pairs or ())),
            "state": self.pack(state),
        }


def _unpack(value, done):
    if id(value) in done:
        return done[id(value)][0]
    if type(value) is tuple:
        return tuple(_unpack(item, done) for item in value)
    if type(value) is list:
        done[id(value)] = value, value
        value[:] = [_unpack(item, done) for item in value]
    elif type(value) is dict and _KIND in value:
        return _build(value, done)
    elif type(value) is OrderedDict and (_RECIPE in value or hasattr(value, _RECIPE)):
        recipe, original = value.pop(_RECIPE, None) or getattr(value, _RECIPE)
        built = _unpack(recipe, done)
        if value.keys() != original.keys() or any(
            torch.is_tensor(item) and item is not original[key] for key, item in value.items()
        ):
            built.load_state_dict(value)  # someone has edited the weights in the file
        done[id(value)] = built, value
        return built
    elif type(value) in (dict, OrderedDict):
        done[id(value)] = value, value
        value.update([(key, _unpack(item, done)) for key, item in value.items()])
        if getattr(value, "__dict__", None):
            _unpack(vars(value), done)
    return value


def _build(recipe, done):
    kind = recipe[_KIND]
    if kind == "code":
        return _find(recipe["name"])
    if kind == "hint" and recipe["name"] in _HINTS:
        generic = getattr(importlib.import_module("typing"), recipe["name"])
        return generic[_unpack(recipe["args"], done)] if recipe["args"] else generic
    if kind == "lost tensor":
        return weakref.ref(torch.empty(0))
    if kind == "method":
        method = getattr(_unpack(recipe["of"], done), recipe["name"])
        if not isinstance(method, types.MethodType) or recipe["of"][_KIND] != "object":
            raise ValueError("%s is not a method" % (recipe["name"]))
        return method
    if kind == "array":
        from numpy import frombuffer

        flat = frombuffer(recipe["data"].encode("latin-1"), recipe["dtype"])
        shape, order = recipe["shape"], recipe.get("order", "C")
        built = flat[0] if shape is None else flat.reshape(shape, order=order).copy(order)
        done[id(recipe)] = built, recipe
        return built
    given = _unpack(recipe["args"], done)
    maker, args = given[0], given[1:]
    if kind == "object" and isinstance(maker, type):
        built = maker.__new__(maker, *args)
    elif _may_call(maker):
        built = maker(*args)
    else:
        raise ValueError("a checkpoint may not call %s" % (maker))
    done[id(recipe)] = built, recipe
    for item in _unpack(recipe["items"], done):
        built.append(item)
    for key, item in _unpack(recipe["pairs"], done):
        built[key] = item
    state = _unpack(recipe["state"], done)
    if state is not None and hasattr(type(built), "__setstate__"):
        built.__setstate__(state)
    elif state is not None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        if attributes:
            vars(built).update(attributes)
        for name, item in slots.items():
            setattr(built, name, item)
    return built


# Older files hold flags and NumPy values as they are. None of these can run code.
if hasattr(torch.serialization, "add_safe_globals") and "numpy" in sys.modules:
    numpy = sys.modules["numpy"]
    _SAMPLES = [numpy.zeros(1, code) for code in "?bBhHiIlLqQefdU"]
    _REBUILDERS = [each.__reduce__()[0] for each in (_SAMPLES[0], _SAMPLES[0][0])]
    if hasattr(torch.serialization, "get_unsafe_globals_in_checkpoint"):  # torch 2.6+
        # NumPy 1 and 2 name them differently.
        _MODULES = ("numpy.core.multiarray.", "numpy._core.multiarray.")
        _REBUILDERS = [(each, name + each.__name__) for each in _REBUILDERS for name in _MODULES]
    torch.serialization.add_safe_globals(
        [_find("argparse:Namespace"), numpy.ndarray, numpy.dtype]
        + _REBUILDERS
        + [type(each.dtype) for each in _SAMPLES]
    )
