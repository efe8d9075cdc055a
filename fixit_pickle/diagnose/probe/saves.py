"""Hooks in `torch.save` and `pickle.dump`."""

import sys
from typing import Any, Callable, Optional

from . import failures, places
from .channel import emit, emit_last
from .patching import around
from .trial import Trial

Call = Callable[..., Any]


def on_torch(torch: Any) -> None:
    if not hasattr(torch, "serialization"):
        return

    @around(torch.serialization, "save")
    def save(original: Call, obj: Any, *args: Any, **kwargs: Any) -> Any:
        options = dict(zip(("f", "pickle_module", "pickle_protocol"), args), **kwargs)
        try:
            return _announced(original, obj, *args, **kwargs)
        except Exception as error:
            # With dill in its place, the standard pickler's objections are beside the point.
            if getattr(options.get("pickle_module"), "__name__", "pickle") == "pickle":
                _report("torch.save", obj, options.get("pickle_protocol", 2), error, emit_last)
            raise

    torch.save = torch.serialization.save


def on_pickle(pickle: Any) -> None:
    pickle.dump = _Dump(pickle.dump)


class _Dump:
    """Like the built-in function that it replaces, it is no method when kept on a class."""

    __module__ = "pickle"
    __name__ = "dump"

    def __init__(self, dump: Call) -> None:
        self._dump = dump

    def __reduce__(self) -> str:
        return "dump"

    def __call__(self, obj: Any, file: Any, protocol: Optional[int] = None, **options: Any) -> Any:
        # A library's own cache proves nothing about the program.
        if not places.is_users(sys._getframe(1).f_code.co_filename):
            return self._dump(obj, file, protocol, **options)
        try:
            return _announced(self._dump, obj, file, protocol, **options)
        except Exception as error:
            # Trying pickle and falling back is common, so this counts only if the program fails.
            _report("pickle.dump", obj, protocol, error, emit)
            raise


def _announced(*call: Any, **kwargs: Any) -> Any:
    """`verify` does not end a program that is halfway through a file."""
    emit("saving")
    is_saved = False
    try:
        result = call[0](*call[1:], **kwargs)
        is_saved = True
        return result
    finally:
        emit("saved" if is_saved else "not-saved")


def _report(boundary: str, obj: Any, protocol: Optional[int], error: Exception, send: Call) -> None:
    fields = failures.unpicklable(boundary, [("obj", obj)], Trial(protocol, False), error)
    # Otherwise the file was at fault.
    if fields["culprits"] or isinstance(error, RecursionError):
        send("unpicklable", is_handled=send is emit, **fields)
