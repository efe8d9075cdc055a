"""Reporting exceptions: those that settle the run, and those the program may yet handle."""

import re
import sys
import traceback
from typing import Any, Dict, List, Optional, Tuple

from . import culprits, places
from .channel import emit, emit_last
from .trial import Trial

Roots = List[Tuple[str, Any]]

_MAX_TEXT = 4000
_MAX_SUSPECTS = 20
_suspects: List[str] = []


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


def in_worker(error: BaseException, is_fatal: bool = False) -> None:
    """A task may raise by design, so most errors count only if the program then fails."""
    fields = described(error)
    name = (
        re.match(r"name '(\w+)' is not defined", str(error)) if type(error) is NameError else None
    )
    if name:
        reader = list(traceback.walk_tb(error.__traceback__))[-1][0].f_code.co_filename
        store = places.global_store(reader, name.group(1))
        if store:
            emit_last("missing-global", name=name.group(1), assigned=store, **fields)
    if is_fatal:
        emit_last("worker-died", **fields)
    if len(_suspects) < _MAX_SUSPECTS and fields["error"] not in _suspects:
        _suspects.append(fields["error"])
        emit("worker-raised", **fields)


def watch_uncaught() -> None:
    previous = sys.excepthook

    def excepthook(kind: Any, error: BaseException, tb: Any) -> None:
        emit("uncaught", **described(error))
        previous(kind, error, tb)

    sys.excepthook = excepthook
