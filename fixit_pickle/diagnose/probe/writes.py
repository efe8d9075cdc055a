"""Hooks that have a file kept just before the program changes it."""

import os
import re
import sys
import threading
from typing import Any, Callable, Dict, Optional, Tuple

from . import originals
from .channel import SETTINGS, emit, emit_last
from .originals import MOVE, TRUNCATE, UPDATE
from .patching import around, around_builtin, before

Call = Callable[..., Any]

_NOT_FILES = (
    "/dev/std",
    "/dev/fd/",
    "/dev/shm/torch_",
    "/dev/shm/pym-",
    "/proc/",
    "/sys/",
    "\\\\.\\",
)
_busy = threading.local()


def claim(target: Any, how: str) -> None:
    """`target` is whatever the program passed: an open file or a number is not our business."""
    if getattr(_busy, "is_set", False) or not isinstance(target, (str, bytes, os.PathLike)):
        return
    _busy.is_set = True
    try:
        _keep(os.fsdecode(target), how)
    except ValueError:
        pass  # The call itself will object to such a name.
    finally:
        _busy.is_set = False


def _keep(path: str, how: str) -> None:
    if not SETTINGS["kept"] or path.startswith((*_NOT_FILES, SETTINGS["folder"], SETTINGS["kept"])):
        return
    # Writing follows a link; renaming and deleting do not.
    folder, name = os.path.split(path.rstrip("/" + os.sep))
    is_link = how == MOVE and os.path.islink(path)
    path = os.path.join(os.path.realpath(folder), name) if is_link else os.path.realpath(path)
    is_writable = os.path.isfile(path) and os.access(path, os.W_OK)
    if how == MOVE or is_writable or not os.path.exists(path):
        try:
            originals.keep(SETTINGS["kept"], path, how)
        except OSError as error:
            emit_last("cannot-keep", path=path, why=error.strerror or str(error))


def _is_data_set(path: str) -> bool:
    """Most programs open a large database for writing, and only read it."""
    is_large = os.path.isfile(path) and os.path.getsize(path) > originals.MAX_COPIED
    if is_large and SETTINGS["kept"]:
        emit("cannot-keep", path=os.path.abspath(path), why="it is too large to copy")
    return is_large and bool(SETTINGS["kept"])


def _opening(file: Any, mode: Any = "r", flags: int = 0) -> None:
    letters = mode if isinstance(mode, str) else ""
    if flags & os.O_TRUNC or "w" in letters:
        claim(file, TRUNCATE)
    elif flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) or set(letters) & set("ax+"):
        claim(file, UPDATE)


def _moving(source: Any, target: Any = None) -> None:
    """With all that is below it. Without a target, it is being deleted."""
    claim(source, MOVE)
    claim(target, MOVE)
    if SETTINGS["kept"] and os.path.isdir(source) and not os.path.islink(source):
        source, target = os.fsdecode(source), target and os.fsdecode(target)
        for name in os.listdir(source) if os.access(source, os.R_OK) else ():
            _moving(os.path.join(source, name), target and os.path.join(target, name))


def _naming(path: Any, dir_fd: Optional[int] = None) -> None:
    # A name that is relative to a descriptor comes from rmtree(), which is seen as a whole.
    if dir_fd in (None, -1):
        claim(path, MOVE)


_AUDITED: Dict[str, Call] = {
    "open": _opening,
    "os.truncate": lambda path, *_: claim(path, UPDATE),
    "os.rename": lambda source, target, *_: _moving(source, target),
    "shutil.rmtree": lambda path, *_: _moving(path),
    "os.remove": _naming,
    "os.rmdir": _naming,
    "os.mkdir": lambda path, *_: None if os.path.lexists(path) else _naming(path),
    "os.link": lambda _, path, *rest: _naming(path),
    "os.symlink": lambda _, path, *rest: _naming(path),
    "_winapi.CopyFile2": lambda _, path, *rest: claim(path, TRUNCATE),
}


def _audit(event: str, arguments: Tuple[Any, ...], handlers: Dict[str, Call] = _AUDITED) -> None:
    if event in handlers:
        handlers[event](*arguments)


def watch_python() -> None:
    if sys.hexversion >= 0x03080300:
        sys.addaudithook(_audit)
        return
    for module in ("builtins", "io"):
        before(sys.modules[module], "open", lambda file, mode="r", *_, **k: _opening(file, mode))
    before(os, "open", lambda path, flags, *_, **k: _opening(path, "", flags))
    for name in ("remove", "unlink", "rmdir", "mkdir"):
        before(os, name, lambda path, *_, dir_fd=None, **k: _naming(path, dir_fd))
    for name in ("rename", "replace"):
        before(os, name, lambda src, dst, **k: _moving(src, dst))
    before(sys.modules["shutil"], "rmtree", lambda path, *_, **k: _moving(path))


def on_h5py(files: Any) -> None:
    def opening(name: Any, mode: Optional[str], *_: Any, **options: Any) -> None:
        if mode != "r":
            claim(name, TRUNCATE if mode == "w" else UPDATE)

    before(files, "make_fid", opening)


def on_lmdb(lmdb: Any) -> None:
    @around_builtin(lmdb, "open")
    def open_(original: Call, *args: Any, **kwargs: Any) -> Any:
        options = dict(zip(("path", "map_size", "subdir", "readonly"), args), **kwargs)
        if options.get("readonly") or not isinstance(options.get("path"), (str, bytes)):
            return original(*args, **kwargs)
        path = data = os.fsdecode(options["path"])
        if options.get("subdir", True):
            data = os.path.join(path, "data.mdb")
            for made in () if os.path.exists(path) else (path, os.path.join(path, "lock.mdb")):
                claim(made, MOVE)
        if len(args) < 4 and _is_data_set(data):
            return original(*args, **dict(kwargs, readonly=True))
        claim(data, UPDATE)
        return original(*args, **kwargs)


def on_sqlite(sqlite: Any) -> None:
    @around_builtin(sqlite, "connect")
    def connect(original: Call, database: Any, *args: Any, **kwargs: Any) -> Any:
        path, query = os.fsdecode(database), ""
        if kwargs.get("uri") and path.startswith("file:"):
            from urllib.request import url2pathname

            path, _, query = path[len("file:") :].partition("?")
            path = url2pathname(path)
        is_written = path not in ("", ":memory:") and not re.search(r"mode=(ro|memory)", query)
        is_guarded = is_written and _is_data_set(path)
        for suffix in ("", "-wal", "-shm", "-journal") if is_written and not is_guarded else ():
            claim(path + suffix, UPDATE)
        connection = original(database, *args, **kwargs)
        if is_guarded:
            connection.execute("PRAGMA query_only = ON")
        return connection


def on_torchscript(script: Any) -> None:
    for name in {"ScriptModule", "RecursiveScriptModule"} & vars(script).keys():

        @around(getattr(script, name), "save")
        def save(original: Call, self: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
            claim(f, TRUNCATE)
            return original(self, f, *args, **kwargs)


def on_safetensors(module: Any) -> None:
    before(module, "serialize_file", lambda _, filename, *a, **k: claim(filename, TRUNCATE))


def on_opencv(cv2: Any) -> None:
    before(cv2, "imwrite", lambda filename, *a, **k: claim(filename, TRUNCATE))
