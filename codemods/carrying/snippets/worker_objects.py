"""Lets spawned worker processes have objects that can't be pickled.

Each function returns the real object, and only tells multiprocessing what to send in its place.
Forked workers inherit the object, and copies and files are not affected.
"""

import functools
import io
import mmap
import os
import sys
import weakref
from multiprocessing.process import BaseProcess
from multiprocessing.reduction import ForkingPickler

_rebuilds = {}  # by id, for the objects that take no attribute
_kept = []


def made_again(make, *args, **kwargs):
    """`make(*args, **kwargs)`. A worker makes the same call."""
    return _sent_as(make(*args, **kwargs), functools.partial(made_again, make, *args, **kwargs))


def left_behind(obj):
    """For what only this process uses. A worker that does use it gets an error."""
    return _sent_as(obj, functools.partial(_Absent, type(obj).__name__))


def sent_as_copy(obj):
    """A scripted module or a torch generator. A worker gets it as it is by then."""
    ForkingPickler.register(type(obj), _reduce_to_content)
    return obj


def worker_cache(*args, **kwargs):
    """`functools.lru_cache(...)`. A worker's cache starts empty."""
    return functools.partial(made_again, _cached, args, kwargs)


def standard_stream(name):
    """`sys.stdout` or `sys.stderr`. A worker gets its own."""
    stream = getattr(sys, name)
    return stream and _sent_as(stream, functools.partial(standard_stream, name))


def map_file(file, *args, **kwargs):
    """`mmap.mmap(file.fileno(), ...)`. A worker maps the same file."""
    place = os.getcwd(), file.name, "r+b" if file.writable() else "rb"
    again = functools.partial(_map_again, place, os.fstat(file.fileno()).st_ino, args, kwargs)
    return _sent_as(mmap.mmap(file.fileno(), *args, **kwargs), again)


def _sent_as(obj, rebuild):
    ForkingPickler.register(type(obj), _reduce)
    if hasattr(obj, "__dict__"):
        vars(obj)["_rebuild"] = rebuild
        return obj
    _rebuilds[id(obj)] = rebuild
    try:
        weakref.finalize(obj, _rebuilds.pop, id(obj), None)
    except TypeError:
        _kept.append(obj)  # or another object could get its id
    return obj


def _reduce(obj):
    rebuild = getattr(obj, "__dict__", {}).get("_rebuild") or _rebuilds.get(id(obj))
    is_starting = isinstance(obj, BaseProcess) and obj._popen is None
    return obj.__reduce_ex__(4) if is_starting or not rebuild else (rebuild, ())


class _Absent(object):
    def __init__(self, kind):
        self._kind = kind

    def close(self):
        pass

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        raise RuntimeError("this %s was left behind in the parent process" % self._kind)


def _reduce_to_content(obj):
    if hasattr(obj, "save_to_buffer") or hasattr(obj, "_c"):
        return _load_script, (obj.save_to_buffer(),)
    return _load_generator, (str(obj.device), obj.get_state().tolist())


def _load_script(data):
    import torch

    return sent_as_copy(torch.jit.load(io.BytesIO(data)))


def _load_generator(device, state):
    import torch

    generator = torch.Generator(device)
    generator.set_state(torch.tensor(state, dtype=torch.uint8))
    return sent_as_copy(generator)


def _cached(args, kwargs, function):
    return functools.lru_cache(*args, **kwargs)(function)


def _map_again(place, inode, args, kwargs):
    with open(os.path.join(*map(os.fsdecode, place[:2])), place[2]) as file:
        if os.fstat(file.fileno()).st_ino != inode:
            raise RuntimeError("%s was replaced after it was mapped" % file.name)
        return map_file(file, *args, **kwargs)
