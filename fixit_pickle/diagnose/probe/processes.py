"""Hooks in multiprocessing: the start method, what is pickled, and how a worker starts."""

import os
import sys
import traceback
from typing import Any, Callable, List, Optional, Tuple

from . import failures, loaders, places, pools, seeds
from .channel import SETTINGS, emit, emit_last
from .patching import around
from .trial import Trial, as_if_spawning

Call = Callable[..., Any]

_SIGTERM = 15
# Where the user's own code last asked for fork.
_asked_for_fork: List[places.Place] = []


def on_context(context: Any) -> None:
    # Not set_start_method(): a script that calls it itself would then raise.
    chosen = context._concrete_contexts.get(SETTINGS["method"])
    if chosen is None:
        emit_last("no-such-method")
    context._default_context._default_context = chosen
    # A killed program cannot remove its `pymp-*` folder.
    context.process.current_process()._config.setdefault("tempdir", SETTINGS["folder"])

    @around(context.BaseContext, "get_context")
    def get_context(original: Call, self: Any, method: Optional[str] = None) -> Any:
        if method == "fork":
            files = (f.f_code.co_filename for f, _ in traceback.walk_stack(sys._getframe()))
            folders = (os.path.dirname(context.__file__), os.path.dirname(__file__))
            if places.is_users(next((f for f in files if not f.startswith(folders)), "<")):
                _asked_for_fork[:] = places.stack()
        return original(self, method)


def on_process(process: Any) -> None:
    @around(process.BaseProcess, "start")
    def start(original: Call, self: Any) -> Any:
        default = sys.modules["multiprocessing"].get_start_method
        own = getattr(self, "_start_method", None)
        method = own or default(allow_none=True) or SETTINGS["method"]
        if method == "fork" != SETTINGS["method"]:
            # A library may fork helpers of its own, where it knows that it can.
            if _asked_for_fork or not own or loaders.worker_arguments(self):
                emit_last("forked", frames=_asked_for_fork or places.stack())
        result = original(self)
        emit("started", child=self.pid, method=method)
        _watch_exit(self._popen, places.stack())
        return result

    @around(process.BaseProcess, "_bootstrap")
    def bootstrap(original: Call, self: Any, *args: Any, **kwargs: Any) -> Any:
        run, target = self.run, getattr(self, "_target", None)

        def watched_run() -> None:
            del self.run
            # A Manager's server does none of the program's work.
            emit("ready", is_worker=getattr(target, "__name__", "") != "_run_server")
            seeds.on_worker_ready()
            try:
                run()
            except Exception as error:
                _report_death(error)
                raise
            except SystemExit as stop:
                # torch's mp.spawn turns an exception into an exit code.
                if stop.code and isinstance(stop.__context__, Exception):
                    _report_death(stop.__context__)
                raise

        self.run = watched_run
        return original(self, *args, **kwargs)


def _report_death(error: Exception) -> None:
    # A hang-up mostly follows from what befell the other side, which is reported there.
    if not _is_hang_up(error):
        failures.in_worker(error)
        loaders.try_waiting()
        emit_last("failed")


def _watch_exit(popen: Any, frames: List[places.Place]) -> None:
    """Only its parent can tell that a worker crashed in C, or was killed for lack of memory."""
    cls = type(popen)
    popen._fixit_frames = frames
    if "_fixit_frames" in vars(cls):
        return
    cls._fixit_frames = None

    def poll(original: Call, self: Any, *args: Any, **kwargs: Any) -> Any:
        status = original(self, *args, **kwargs)
        if status and status != -_SIGTERM and self._fixit_frames is not None:
            emit_last("worker-ended", status=status, frames=self._fixit_frames)
        return status

    def end(original: Call, self: Any) -> None:
        self._fixit_frames = None
        original(self)

    for name, hook in (("poll", poll), ("wait", poll), ("terminate", end), ("kill", end)):
        around(cls, name)(hook)


def on_spawn(spawn: Any) -> None:
    @around(spawn, "_check_not_importing_main")
    def check(original: Call) -> None:
        try:
            original()
        except RuntimeError:
            emit_last("unguarded", frames=places.stack())

    def importing_main(original: Call, *args: Any) -> Any:
        seeds.on_worker_import()
        try:
            return original(*args)
        except (Exception, SystemExit) as error:
            emit_last("import-failed", **failures.described(error))

    around(spawn, "prepare")(importing_main)
    around(spawn, "import_main_path")(importing_main)

    @around(spawn, "_main")
    def main(original: Call, *args: Any) -> Any:
        try:
            return original(*args)
        except Exception as error:
            # Input that ends early means that the parent failed, and it says why.
            if not _is_hang_up(error) and "truncated" not in str(error):
                emit_last("unpickling-failed", **failures.described(error))
            raise


def on_reduction(reduction: Any) -> None:
    pickler = reduction.ForkingPickler
    plain_dumps, plain_loads = pickler.dumps.__func__, pickler.loads

    @around(reduction, "dump")
    def dump(original: Call, obj: Any, file: Any, protocol: Optional[int] = None) -> Any:
        try:
            return original(obj, file, protocol)
        except Exception as error:
            boundary, roots = _process_parts(obj)
            with as_if_spawning():
                fields = failures.unpicklable(boundary, roots, Trial(protocol, True), error)
            if boundary == loaders.BOUNDARY:
                emit("unpicklable", built=loaders.last_started(), **fields)
                loaders.finish("failed")
            emit_last("unpicklable", **fields)

    def dumps(cls: type, obj: Any, protocol: Optional[int] = None) -> Any:
        try:
            return plain_dumps(cls, obj, protocol)
        except Exception as error:
            if not _is_ending(error):
                boundary, roots, frames = pools.message_parts(obj)
                fields = failures.unpicklable(boundary, roots, Trial(protocol, True), error, frames)
                emit_last("unpicklable", **fields)
            raise

    def loads(*args: Any, **kwargs: Any) -> Any:
        try:
            return plain_loads(*args, **kwargs)
        except Exception as error:
            if not _is_ending(error):
                emit_last("unpickling-failed", **failures.described(error))
            raise

    pickler.dumps = classmethod(dumps)
    pickler.loads = staticmethod(loads)


def _is_hang_up(error: Exception) -> bool:
    return isinstance(error, (EOFError, ConnectionError))


def _is_ending(error: Exception) -> bool:
    """A tensor in flight cannot be sent or received once the other side is shutting down."""
    util = sys.modules.get("multiprocessing.util")
    return isinstance(error, (EOFError, OSError)) or bool(util and util.is_exiting())


def _process_parts(process: Any) -> Tuple[str, failures.Roots]:
    arguments = loaders.worker_arguments(process)
    if arguments:
        return loaders.BOUNDARY, arguments
    target = getattr(process, "_target", None)
    args: Any = getattr(process, "_args", ())
    name = f"{getattr(target, '__module__', '')}.{getattr(target, '__name__', '')}"
    if name == "multiprocessing.pool.worker":
        return "Pool", list(zip(("initializer", "initargs"), args[2:]))
    if name == "concurrent.futures.process._process_worker":
        return "ProcessPoolExecutor", list(zip(("initializer", "initargs"), args[2:]))
    if name == "torch.multiprocessing.spawn._wrap":
        return "mp.spawn", [("fn", args[0]), ("args", args[2])]
    if target is None:
        return "Process", [("process", process)]
    named = [("target", target), ("args", args), ("kwargs", process._kwargs)]
    return "Process", [*named, ("process", process)] if _has_own_state(process) else named


def _has_own_state(process: Any) -> bool:
    is_subclass = not type(process).__module__.startswith("multiprocessing.")
    return is_subclass or any(not name.startswith("_") for name in vars(process))
