"""Lets spawned worker processes have objects that can't be pickled.

Each function returns the real object, and only tells multiprocessing what to send in its place.
Forked workers inherit the object, and copies and files are not affected.
"""

import functools
import io
import mmap
import os
import sys
import threading
import weakref
from multiprocessing import reduction
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import ForkingPickler

_rebuilds = {}  # by id, for the objects that take no attribute
_kept = []
# Pickle would look for these classes among the builtins; for Struct, on old Pythons.
_MISPLACED = [("lmdb", "open"), ("safetensors", "safe_open"), ("struct", "Struct")]


def made_again(make, *args, **kwargs):
    """`make(*args, **kwargs)`. A worker makes the same call."""
    # Pickle refuses many functions of native libraries, so they go by name.
    own = getattr(make, "__module__", ""), getattr(make, "__name__", "")
    for module, name in _MISPLACED + [own]:
        if make is getattr(sys.modules.get(module), name, None):
            make = functools.partial(_call, module, name)
    again = functools.partial(_make_again, os.getcwd(), make, args, kwargs)
    return _sent_as(make(*args, **kwargs), again)


def left_behind(obj):
    """For what only this process uses. A worker that does use it gets an error."""
    return _sent_as(obj, functools.partial(_Absent, type(obj).__name__))


def sent_as_copy(obj):
    """A scripted module or a torch generator. A worker gets it as it is by then."""
    if hasattr(obj, "save_to_buffer") or hasattr(obj, "get_state"):  # PYTORCH_JIT=0 scripts nothing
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


def shared_file(file, newline=None):
    """A file that is open for writing. A worker writes through the same descriptor."""
    return _sent_as(file, functools.partial(_adopt_file, newline))


def hdf5_members(members):
    """What a read-only HDF5 file gives out. A worker opens the file, and looks each one up."""
    for kind in (sys.modules["h5py"].Group, sys.modules["h5py"].Dataset):
        ForkingPickler.register(kind, _reduce_member)
    return members


def keep_generators_global():
    """`np.random.rand` is a method of NumPy's global generator, and `random.random` of Python's.

    Pickled as it is, each worker would get the same frozen copy, which no seed reaches.
    """
    for name, draw in (("random", "seed"), ("numpy.random", "rand")):
        try:
            generator = getattr(__import__(name, fromlist=[draw]), draw).__self__
        except ImportError:
            continue
        _sent_as(generator, functools.partial(_global_generator, name, draw))


def _global_generator(name, draw):
    module = __import__(name, fromlist=[draw])
    keep_generators_global()
    return getattr(module, draw).__self__


def _sent_as(obj, rebuild):
    ForkingPickler.register(type(obj), _reduce)
    if hasattr(obj, "__dict__") and not isinstance(obj, threading.local):
        vars(obj)["_rebuild"] = rebuild
        return obj
    _rebuilds[id(obj)] = rebuild
    try:
        weakref.finalize(obj, _rebuilds.pop, id(obj), None)
    except TypeError:
        _keep(obj)
    return obj


def _keep(obj):
    """Or another object could get its id. Those that nothing else holds go, now and then."""
    _kept.append(obj)
    if len(_kept) % 64 == 0:
        _kept.append(object())
        counts = list(map(sys.getrefcount, _kept))
        for index in reversed([i for i, count in enumerate(counts) if count <= counts[-1]]):
            _rebuilds.pop(id(_kept.pop(index)), None)


def _reduce(obj):
    rebuild = getattr(obj, "__dict__", {}).get("_rebuild") or _rebuilds.get(id(obj))
    is_starting = getattr(obj, "__dict__", {}).get("_popen", False) is None
    # Under fork too, a pool's tasks carry copies of generators.
    is_task = getattr(rebuild, "func", None) is _global_generator and not get_spawning_popen()
    if is_starting or is_task or not rebuild:
        return obj.__reduce_ex__(4)
    if rebuild.func is _adopt_file:
        return rebuild, _file_parts(obj)
    return rebuild, ((obj.tell(),) if rebuild.func is _map_again else ())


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
    if hasattr(obj, "save_to_buffer"):
        tensors = getattr(obj, "state_dict", dict)().items()
        shared = {name: t for name, t in tensors if t.is_shared() and not t.is_cuda}
        return _load_script, (obj.save_to_buffer(), shared)
    return _load_generator, (str(obj.device), obj.get_state().tolist())


def _load_script(data, shared):
    import torch

    module = torch.jit.load(io.BytesIO(data))
    for name, tensor in module.state_dict(keep_vars=True).items():
        if name in shared:
            tensor.data = shared[name]
    return sent_as_copy(module)


def _load_generator(device, state):
    import torch

    generator = torch.Generator(device)
    generator.set_state(torch.tensor(state, dtype=torch.uint8))
    return sent_as_copy(generator)


def _make_again(folder, make, args, kwargs):
    """A relative path means what it meant then."""
    here = os.getcwd()
    os.chdir(folder if os.path.isdir(folder) else here)
    try:
        made = made_again(make, *args, **kwargs)
    finally:
        os.chdir(here)
    if hasattr(type(made), "reader_check"):
        made.reader_check()  # lmdb: free the slots of workers that have exited
    return made


def _call(module, name, *args, **kwargs):
    return getattr(__import__(module, fromlist=[name]), name)(*args, **kwargs)


def _cached(args, kwargs, function):
    return functools.lru_cache(*args, **kwargs)(function)


def _map_again(place, inode, args, kwargs, position):
    with open(os.path.join(*map(os.fsdecode, place[:2])), place[2]) as file:
        if os.fstat(file.fileno()).st_ino != inode:
            raise RuntimeError("%s was replaced after it was mapped" % file.name)
        mapped = map_file(file, *args, **kwargs)
    mapped.seek(position)  # `find` starts there
    return mapped


def _file_parts(file):
    options = {name: getattr(file, name, None) for name in ("encoding", "errors")}
    if isinstance(file, io.FileIO) or getattr(file, "line_buffering", False):
        options["buffering"] = int(isinstance(file, io.TextIOBase))
    if file.closed:
        return None, file.name, file.mode, options
    file.flush()
    if os.name != "nt":
        return reduction.DupFd(file.fileno()), file.name, file.mode, options
    import _winapi
    import msvcrt

    access = _winapi.FILE_GENERIC_WRITE | _winapi.FILE_GENERIC_READ * file.readable()
    handle = reduction.DupHandle(msvcrt.get_osfhandle(file.fileno()), access)
    return handle, file.name, file.mode, options


def _adopt_file(newline, handle, name, mode, options):
    number = handle.detach() if handle else os.open(os.devnull, os.O_RDWR)
    if handle and os.name == "nt":
        number = __import__("msvcrt").open_osfhandle(number, os.O_APPEND * ("a" in mode))
    options.update(newline=newline, opener=lambda *_: number)
    if handle:
        return shared_file(open(str(name), mode, **options), newline)
    with open(str(name), mode, **options) as closed:
        return shared_file(closed, newline)


def _reduce_member(member):
    if not member:
        return _Absent, ("member of a closed file",)
    if member.file.mode != "r":
        raise TypeError("cannot pickle a member of an HDF5 file that is open for writing")
    path = os.path.abspath(member.file.filename)
    # Windows keeps an open file from being replaced.
    if os.name != "nt" and member.file.driver == "sec2":
        if not os.path.samestat(os.stat(path), os.fstat(member.file.id.get_vfd_handle())):
            raise RuntimeError("%s is not the file that was opened" % path)
    return _find_member, (path, member.name, member.file.swmr_mode)


def _find_member(path, name, swmr):
    import h5py

    return hdf5_members(h5py.File(path, "r", swmr=swmr)[name])
