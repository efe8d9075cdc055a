"""Which of the errors in a pasted text is the cause, and which merely follow from it."""

import re
from dataclasses import dataclass

from . import faults
from .pasted import Frame, Raised, errors_in, frames_in
from .symptoms import Symptom, recognise

_CONSEQUENCES = (faults.CUT_SHORT, faults.WORKER_GONE)
_ECHOES = re.compile(
    r"Ran out of input|pickle data was truncated|BrokenPipeError|exited unexpectedly"
    r"|BrokenProcessPool|ConnectionResetError"
)
_LOADING = re.compile(r"pickle\.loads?\(|[pP]ickler\.loads?\(|find_class")
_FROM_PARENT = re.compile(r"from_parent|spawn_main")
_IN_WORKER = re.compile(
    r"DataLoader worker process|RemoteTraceback|_bootstrap\b(?![._>])|_worker_loop|_process_worker"
    r"|terminated with the following error"
)
_SENDING = re.compile(r"ForkingPickler|reduction\.dump|popen_spawn|popen_forkserver")
# The last frames before an error, with their source lines.
_NEAR = 400


@dataclass(frozen=True)
class Reading:
    symptom: Symptom
    # Of the traceback that ends in the cause, and of the whole text.
    own_frames: tuple[Frame, ...]
    frames: tuple[Frame, ...]
    # Errors that the cause set off in the other process.
    echoes: tuple[str, ...]
    # Python 3.14 adds the way to the object: "when serializing dict item 'env'".
    trail: tuple[str, ...]


def read(text: str) -> Reading | None:
    known: list[tuple[Symptom, str]] = []
    for raised in errors_in(text):
        if symptom := _symptom(raised):
            known.append((symptom, raised.context))
            if symptom.fault not in _CONSEQUENCES:
                break
    # A message may come without its type, or cut in two by the other process.
    if all(symptom.fault in _CONSEQUENCES for symptom, _ in known):
        if symptom := recognise(text) or _bare_echo(text, known):
            known.append((symptom, text))
    if not known:
        return None
    symptom, context = min(known, key=lambda each: each[0].fault in _CONSEQUENCES)
    is_cause = symptom.fault not in (*_CONSEQUENCES, faults.EMPTY_FILE)
    trail = re.findall(r"when serializing (?:dict item '(\w+)'|\S*?(\w+) (?:state|object))", text)
    return Reading(
        symptom,
        tuple(frames_in(context)),
        tuple(dict.fromkeys(frames_in(text))),
        tuple(dict.fromkeys(_ECHOES.findall(text))) if is_cause else (),
        tuple(dict.fromkeys(item or holder for item, holder in trail)),
    )


def _bare_echo(text: str, known: list[tuple[Symptom, str]]) -> Symptom | None:
    is_bare = not known and "Ran out of input" in text
    return _cut_short(Raised("EOFError", text, "")) if is_bare else None


def _symptom(raised: Raised) -> Symptom | None:
    context, message = raised.context, raised.message
    is_unpickling = bool(_LOADING.search(context[-_NEAR:]))
    if symptom := recognise(message, is_unpickling):
        return symptom
    if re.match(r"\w+: (Ran out of input|pickle data was truncated)", message):
        return _cut_short(raised)
    if re.match(r"KeyError: '__(get|set)state__'", message):
        return Symptom(
            faults.GETATTR, "A __getattr__ raised KeyError when pickle asked for a hook."
        )
    if raised.type == "RecursionError" or "maximum recursion depth" in message[:_NEAR]:
        return _recursion(raised)
    if "_fixup_main_from_" in context or "import_main_path" in context:
        what = f"A worker raised {raised.type} while it imported the script."
        return Symptom(faults.UNGUARDED, what)
    name = re.match(r"NameError: (?:global )?name '(\w+)' is not defined", message)
    if name and (_IN_WORKER.search(context) or "multiprocessing" in context):
        return Symptom(faults.MISSING_GLOBAL, f"A worker lacks the global `{name[1]}`.", name[1])
    if _SENDING.search(context[-_NEAR:]):
        if raised.type == "BrokenPipeError":
            return Symptom(faults.WORKER_GONE, "The parent could not hand a worker its objects.")
        if "[Errno 22]" in message[:_NEAR] or raised.type == "MemoryError":
            return Symptom(
                faults.TOO_LARGE, "The parent failed while it sent a worker its objects."
            )
    if "from_parent" in context and not _IN_WORKER.search(context) and raised.type != "EOFError":
        return Symptom(faults.UNPICKLING, f"A worker raised {raised.type} while it unpickled.")
    return None


def _cut_short(raised: Raised) -> Symptom:
    if _FROM_PARENT.search(raised.context) or not frames_in(raised.context):
        return Symptom(faults.CUT_SHORT, "A worker ran out of input while it read its objects.")
    return Symptom(faults.EMPTY_FILE, "A pickle ended before it was complete.")


def _recursion(raised: Raised) -> Symptom | None:
    context = raised.context
    is_pickling = _SENDING.search(context) or _LOADING.search(context) or "torch.save" in context
    if is_pickling and "in __getattr__" in context[-4 * _NEAR :]:
        return Symptom(faults.GETATTR, "A __getattr__ called itself without end.")
    if "while pickling" in raised.message[:_NEAR] or _SENDING.search(context[-_NEAR:]):
        return Symptom(faults.TOO_DEEP, "Pickle ran into the recursion limit.")
    return None
