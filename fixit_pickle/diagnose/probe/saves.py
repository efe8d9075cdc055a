"""Hooks in `torch.save` and `pickle.dump`."""

import sys
from typing import Any, Callable, Optional

from . import failures, places, writes
from .channel import emit, emit_last
from .originals import TRUNCATE
from .patching import around, around_builtin
from .trial import Trial

Call = Callable[..., Any]


def on_torch(torch: Any) -> None:
    if not hasattr(torch, "serialization"):
        return

    @around(torch.serialization, "save")
    def save(original: Call, obj: Any, *args: Any, **kwargs: Any) -> None:
        options = dict(zip(("f", "pickle_module", "pickle_protocol"), args), **kwargs)
        writes.claim(options.get("f"), TRUNCATE)
        try:
            original(obj, *args, **kwargs)
        except Exception as error:
            # With dill in its place, the standard pickler's objections are beside the point.
            if getattr(options.get("pickle_module"), "__name__", "pickle") == "pickle":
                _report("torch.save", obj, options.get("pickle_protocol", 2), error, emit_last)
            raise
        emit("saved")

    torch.save = torch.serialization.save


def on_pickle(pickle: Any) -> None:
    @around_builtin(pickle, "dump")
    def dump(original: Call, obj: Any, file: Any, protocol: Any = None, **options: Any) -> None:
        # A library's own cache proves nothing about the program.
        is_users = places.is_users(sys._getframe(2).f_code.co_filename)
        try:
            original(obj, file, protocol, **options)
        except Exception as error:
            # Trying pickle and falling back is common, so this counts only if the program fails.
            if is_users:
                _report("pickle.dump", obj, protocol, error, emit)
            raise
        if is_users:
            emit("saved")


def _report(boundary: str, obj: Any, protocol: Optional[int], error: Exception, send: Call) -> None:
    fields = failures.unpicklable(boundary, [("obj", obj)], Trial(protocol, False), error)
    # Otherwise the file was at fault.
    if fields["culprits"] or isinstance(error, RecursionError):
        send("unpicklable", is_handled=send is emit, **fields)
