"""Arrays whose memory a forked worker shares with its parent."""

import atexit
import functools
import gc
import mmap
import os

import numpy


def _keep_arrays_shared():
    """A spawned worker gets a view of shared memory or a mapped file, and not a copy."""
    from multiprocessing.reduction import ForkingPickler

    for kind in (numpy.ndarray, numpy.memmap, numpy.recarray):
        ForkingPickler.register(kind, _reduce_array)


def _reduce_array(array):
    from multiprocessing.context import get_spawning_popen

    owner = array
    while isinstance(owner.base, numpy.ndarray):
        owner = owner.base
    memory = owner.base.obj if isinstance(owner.base, memoryview) else owner.base
    start, is_mapped = owner.ctypes.data, isinstance(memory, mmap.mmap)
    if not (get_spawning_popen() and owner.flags.writeable) or getattr(owner, "mode", "") == "c":
        return array.__reduce__()
    if hasattr(memory, "_wrapper"):  # multiprocessing's Array and RawArray
        source = functools.partial(memoryview, memory)
        start = numpy.frombuffer(memory, "u1").ctypes.data
    elif hasattr(memory, "is_shared") and memory.is_shared():
        span = sum((size - 1) * step for size, step in zip(memory.shape, memory.stride()))
        source = memory.as_strided((max(span + 1, 0),), (1,)).numpy
    elif not is_mapped:
        return array.__reduce__()
    elif os.path.isfile(str(getattr(owner, "filename", None) or "")):
        place = (owner.filename, "u1", "r+", owner.offset, owner.nbytes)
        source = functools.partial(numpy.memmap, *place)
    else:
        blocks = (each for each in gc.get_objects() if type(each).__name__ == "SharedMemory")
        block = next((each for each in blocks if getattr(each.buf, "obj", None) is memory), None)
        if block is None:  # It has no name. The copy is read-only, so that no write is lost.
            copy = functools.partial(bytes, array.tobytes())
            return _view_of, (type(array), copy, array.shape, array.dtype)
        source = functools.partial(getattr, block, "buf")
        start = numpy.frombuffer(memory, "u1").ctypes.data
    layout = (array.shape, array.dtype, array.ctypes.data - start, array.strides)
    layout += (array.flags.writeable,)
    return _view_of, (type(array), source) + layout


def _view_of(kind, source, shape, dtype, offset=0, strides=None, writeable=False):
    atexit.register(id, source)  # A block of shared memory closes once nothing holds it.
    array = numpy.ndarray.__new__(kind, shape, dtype, source(), offset, strides)
    array.flags.writeable = writeable
    return array
