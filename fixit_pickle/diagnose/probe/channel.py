"""Settings from `verify`, and events for it: lines of JSON, in a file for each process."""

import json
import os
import sys
import threading
import time
from typing import Any, Dict

VARIABLE = "FIXIT_PICKLE_VERIFY"
# Only a `verify` that was killed takes this long to end the program.
_PARKED_S = 30

# folder, kept, method, batches, overrun, compare
SETTINGS: Dict[str, Any] = json.loads(os.environ.get(VARIABLE, "{}"))


def emit(event: str, **fields: object) -> None:
    pid = os.getpid()
    line = json.dumps(dict(fields, event=event, pid=pid, time=time.time())) + "\n"
    # A file for each thread too: Windows does not append atomically.
    path = os.path.join(SETTINGS["folder"], f"{pid}-{threading.get_ident()}.events")
    try:
        with open(path, "ab") as file:
            file.write(line.encode("ascii"))
    except OSError:
        pass  # `verify` has gone, and the program is none the worse for it.


def emit_last(event: str, **fields: object) -> None:
    """Report what settles the run, and stay at this harmless point until `verify` ends it."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except Exception:
            continue
    emit(event, is_last=True, **fields)
    time.sleep(_PARKED_S)
    os._exit(1)
