"""Reporting exceptions: an object that cannot be pickled, and what goes wrong in a worker."""

import re
import sys
import traceback
from typing import Any, Dict, List, Optional, Tuple

from . import culprits, places
from .channel import emit, emit_last
from .trial import Trial

Roots = List[Tuple[str, Any]]

_MAX_TEXT = 4000
_MAX_REPORTED = 20
# An attribute that the parent gave to a module or a class is a global by another name.
_MISSING = re.compile(
    r"(NameError: name|AttributeError: (module|type object) '\S*' has no attribute) '(?P<name>\w+)'"
)
_reported: List[str] = []


def described(error: BaseException) -> Dict[str, Any]:
    text = "".join(traceback.format_exception_only(type(error), error))
    if len(text) > _MAX_TEXT:
        text = text[: _MAX_TEXT // 2] + "\n...\n" + text[-_MAX_TEXT // 2 :]
    return {"error": text.strip(), "frames": places.raised_through(error)}


def unpicklable(
    boundary: str,
    roots: Roots,
    trial: Trial,
    error: BaseException,
    frames: Optional[List[places.Place]] = None,
) -> Dict[str, Any]:
    """The fields of an `unpicklable` event."""
    frames = places.stack() if frames is None else frames
    return dict(described(error), boundary=boundary, frames=frames, **culprits.find(roots, trial))


def in_worker(error: BaseException) -> None:
    """After a failed task the program may go on, and show more."""
    fields = described(error)
    missing = _MISSING.match(fields["error"])
    store = missing and _store_of(missing.group("name"), error)
    if missing and store:
        emit_last("missing-global", name=missing.group("name"), assigned=store, **fields)
    if len(_reported) < _MAX_REPORTED and fields["error"] not in _reported:
        _reported.append(fields["error"])
        emit("worker-raised", **fields)


def _store_of(name: str, error: BaseException) -> Optional[places.Place]:
    """Where the user's code assigns it. No one assigns `np.int`, or a misspelt name."""
    files = [each["path"] for each in places.raised_through(error)[-1:]]
    if isinstance(error, AttributeError):
        loaded = (
            vars(m).get("__file__") for m in list(sys.modules.values()) if type(m) is type(sys)
        )
        files += [file for file in loaded if file and places.is_users(file)]
    stores = (places.global_store(file, name, isinstance(error, AttributeError)) for file in files)
    return next(filter(None, stores), None)
