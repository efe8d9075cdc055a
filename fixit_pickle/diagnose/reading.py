"""Which of the errors in a pasted text is the cause, and which merely follow from it."""

from dataclasses import dataclass

from . import faults
from .pasted import Frame, Raised, errors_in, frames_in, loose, unwrapped
from .symptoms import Symptom, recognise

_CONSEQUENCES = (faults.CUT_SHORT, faults.WORKER_GONE)
_ECHOES = (
    "Ran out of input",
    "pickle data was truncated",
    "BrokenPipeError",
    "exited unexpectedly",
    "BrokenProcessPool",
    "ConnectionResetError",
)
_LOADING = loose(r"pickle\.loads?\(|[pP]ickler\.loads?\(|find_class")
_FROM_PARENT = loose(r"from_parent|spawn_main")
_IN_WORKER = loose(
    r"DataLoader worker process|RemoteTraceback|in _bootstrap(?![._>])|_worker_loop"
    r"|_process_worker|terminated with the following error"
)
_SENDING = loose(r"ForkingPickler|reduction\.dump|popen_spawn|popen_forkserver")
_TRAIL = loose(
    r"when serializing (?:dict item '(\w+)'|(?:[\w<>]*\.){0,20}(\w{1,80}) (?:state|object))"
)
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
    known: list[tuple[Symptom, list[Frame]]] = []
    flat, frames = unwrapped(text), frames_in(text)
    for raised in errors_in(text):
        if symptom := _symptom(raised):
            known.append((symptom, raised.frames))
            if symptom.fault not in _CONSEQUENCES:
                break
    # A message may come without its type, or cut in two by the other process.
    if all(symptom.fault in _CONSEQUENCES for symptom, _ in known):
        if symptom := recognise(text):
            known.append((symptom, frames))
        elif not known and loose("Ran out of input").search(flat):
            known.append((_cut_short(Raised("EOFError", flat, "", [])), frames))
    if not known:
        return None
    symptom, own_frames = min(known, key=lambda each: each[0].fault in _CONSEQUENCES)
    is_cause = symptom.fault not in (*_CONSEQUENCES, faults.EMPTY_FILE)
    return Reading(
        symptom,
        tuple(own_frames),
        tuple(dict.fromkeys(frames)),
        tuple(echo for echo in _ECHOES if is_cause and loose(echo).search(flat)),
        tuple(dict.fromkeys(item or holder for item, holder in _TRAIL.findall(flat))),
    )


def _symptom(raised: Raised) -> Symptom | None:
    context, message = raised.context, raised.message
    is_unpickling = bool(_LOADING.search(context[-_NEAR:]))
    if symptom := recognise(message, is_unpickling):
        return symptom
    if loose(r"\w+: (Ran out of input|pickle data was truncated)").match(message):
        return _cut_short(raised)
    if loose(r"KeyError: '[_*]*(get|set)state[_*]*'").match(message):
        return Symptom(
            faults.GETATTR, "A __getattr__ raised KeyError when pickle asked for a hook."
        )
    if raised.type == "RecursionError" or loose("maximum recursion").search(message[:_NEAR]):
        return _recursion(raised)
    if "_fixup_main_from_" in context or "import_main_path" in context:
        what = f"A worker raised {raised.type} while it imported the script."
        return Symptom(faults.UNGUARDED, what)
    name = loose(r"NameError: (?:global )?name '(\w+)' is not defined").match(message)
    if name and (_IN_WORKER.search(context) or "multiprocessing" in context):
        return Symptom(faults.MISSING_GLOBAL, f"A worker lacks the global `{name[1]}`.", name[1])
    if _SENDING.search(context[-_NEAR:]):
        if raised.type == "BrokenPipeError":
            return Symptom(faults.WORKER_GONE, "The parent could not hand a worker its objects.")
        if loose(r"\[Errno 22]").search(message[:_NEAR]) or raised.type == "MemoryError":
            return Symptom(
                faults.TOO_LARGE, "The parent failed while it sent a worker its objects."
            )
    if "from_parent" in context and not _IN_WORKER.search(context) and raised.type != "EOFError":
        return Symptom(faults.UNPICKLING, f"A worker raised {raised.type} while it unpickled.")
    return None


def _cut_short(raised: Raised) -> Symptom:
    if _FROM_PARENT.search(raised.context) or not raised.frames:
        return Symptom(faults.CUT_SHORT, "A worker ran out of input while it read its objects.")
    return Symptom(faults.EMPTY_FILE, "A pickle ended before it was complete.")


def _recursion(raised: Raised) -> Symptom | None:
    context = raised.context
    is_pickling = _SENDING.search(context) or _LOADING.search(context) or "torch.save" in context
    if is_pickling and loose(r", in [_*]*getattr").search(context[-4 * _NEAR :]):
        return Symptom(faults.GETATTR, "A __getattr__ called itself without end.")
    if loose("while pickling").search(raised.message[:_NEAR]) or _SENDING.search(context[-_NEAR:]):
        return Symptom(faults.TOO_DEEP, "Pickle ran into the recursion limit.")
    return None
