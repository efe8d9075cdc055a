"""From the probe's events to problems that a person can act on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from . import faults
from .faults import Fault
from .keeper import shown
from .run import Ending, Event, Run
from .symptoms import recognise

WORKER_RAISED = "A worker raised an exception."


@dataclass(frozen=True)
class Line:
    # From the current folder, if it is below that.
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True)
class Link:
    """One step from a holder to what it holds."""

    # The dotted name of the holder's class.
    holder: str
    # As it is spelt: `.parts`, `['train']`.
    step: str
    attribute: str | None
    # The class, and the line of it that sets the attribute, if that is the user's code.
    defined: Line | None
    assigned: Line | None


@dataclass(frozen=True)
class Culprit:
    """Its fields are keys of `verify --format json`."""

    path: str
    # Under which name the first object of the path was handed over.
    sent_as: str
    type: str
    # Of a function, a class, a generator or a module.
    name: str | None
    error: str
    fault: Fault
    defined: Line | None
    assigned: Line | None
    holder: Line | None
    # How many more differ from it only in an index or a key.
    more: int
    dotted_type: str
    # From what was handed over, down to this object.
    links: tuple[Link, ...]


class Kind(StrEnum):
    UNPICKLABLE = "unpicklable"
    MISSING_GUARD = "missing-guard"
    IMPORT_FAILED = "import-failed"
    UNPICKLING_FAILED = "unpickling-failed"
    MISSING_GLOBAL = "missing-global"
    START_METHOD = "start-method"
    DIFFERENT_BATCHES = "different-batches"
    WORKER_ERROR = "worker-error"
    CRASH = "crash"


class Cause(StrEnum):
    SPAWN = "spawn"
    # An object cannot be pickled or rebuilt. Fork pickles some things too.
    PICKLING = "pickling"
    # It fails whatever the start method.
    OTHER = "other"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Problem:
    kind: Kind
    message: str
    place: Line | None = None
    error: str | None = None
    fault: Fault | None = None
    culprits: tuple[Culprit, ...] = ()
    cause: Cause = Cause.UNKNOWN
    # The user's lines that led there, outermost first.
    stack: tuple[Line, ...] = ()
    # What pickles, such as `DataLoader` or `torch.save`, and where a DataLoader was built.
    boundary: str | None = None
    built: Line | None = None
    # What a worker lacks, and where the parent assigns it.
    name: str | None = None
    assigned: Line | None = None


def problems_of(run: Run) -> list[Problem]:
    found = list(_reported(run))
    found += _uncaught(run)
    found = found or list(_bad_endings(run))[:1]
    # Every worker meets the same problem.
    first: dict[object, Problem] = {}
    for each in found:
        first.setdefault((each.kind, each.place, each.culprits), each)
    return list(first.values())


def _reported(run: Run) -> Iterator[Problem]:
    listed: set[Culprit] = set()
    for event in run.events:
        match event["event"]:
            case "unpicklable" if not event.get("is_handled") or _was_fatal(event, run):
                problem = _unpicklable(event)
                # The validation loader mostly has the training loader's faults.
                if not problem.culprits or not listed.issuperset(problem.culprits):
                    yield problem
                listed.update(problem.culprits)
            case "unguarded":
                message = "A worker tried to start processes while it imported the script."
                yield _at_top_level(Kind.MISSING_GUARD, message, event)
            case "import-failed":
                message = "A worker failed while it imported the script again."
                yield _at_top_level(Kind.IMPORT_FAILED, message, event)
            case "unpickling-failed":
                message = "A process could not unpickle what it was sent."
                problem = _raised(Kind.UNPICKLING_FAILED, message, event, _unpickling_fault(event))
                symptom = recognise(event["error"], is_unpickling=True)
                name = symptom.subject if symptom else None
                yield replace(problem, cause=Cause.PICKLING, name=name or None)
            case "missing-global":
                name, assigned = event["name"], line_of(event["assigned"])
                message = (
                    f"A worker lacks the global `{name}`, which the parent assigns at {assigned}."
                )
                problem = _raised(Kind.MISSING_GLOBAL, message, event, faults.MISSING_GLOBAL)
                yield replace(problem, name=name, assigned=assigned)
            case "forked":
                message = f"The program starts its workers by fork, so {run.method} was not tried."
                problem = _raised(Kind.START_METHOD, message, event, faults.START_METHOD)
                yield replace(problem, cause=Cause.SPAWN)
            case "worker-raised":
                yield _raised(Kind.WORKER_ERROR, WORKER_RAISED, event, _fault_in(event))


def _was_fatal(event: Event, run: Run) -> bool:
    """Trying `pickle.dump` and falling back is common."""
    errors = [each["error"] for each in run.of("uncaught")]
    has_failed = run.ending is Ending.TIMED_OUT or any(_bad_endings(run))
    return event["error"] in errors if errors else has_failed


def _uncaught(run: Run) -> Iterator[Problem]:
    causes = [each["error"].splitlines()[-1] for each in run.of("worker-raised", "unpicklable")]
    for event in run.of("uncaught"):
        # The parent raises a worker's error again, as it is or inside another.
        if not any(cause in event["error"] for cause in causes):
            yield _raised(Kind.CRASH, "The program raised an exception.", event, _fault_in(event))


def _bad_endings(run: Run) -> Iterator[Problem]:
    for event in run.of("worker-ended"):
        yield _raised(Kind.WORKER_ERROR, f"A worker ended with {_how(event['status'])}.", event)
    # A worker's parent reports how it ends, and knows whether it asked it to.
    workers = {event["pid"] for event in run.of("ready")}
    for event in run.of("exited"):
        if event["pid"] not in workers:
            message = f"A process ended with {_how(event['status'])}."
            yield _raised(Kind.CRASH, message, event, _fault_in(event))
    if run.status:
        yield Problem(Kind.CRASH, f"The command ended with {_how(run.status)}.")
    # A script may well kill a TensorBoard that it started.
    working = {event["pid"] for event in run.of("started", "saved", "no-workers")}
    if working - run.alive - workers - {event["pid"] for event in run.of("ended")}:
        yield Problem(Kind.CRASH, "A process was killed, or crashed outside Python.")


def _how(status: int) -> str:
    return f"signal {-status}" if status < 0 else f"status {status}"


def _fault_in(event: Event, is_unpickling: bool = False) -> Fault | None:
    symptom = recognise(event.get("error", ""), is_unpickling)
    return symptom.fault if symptom else None


def _raised(kind: Kind, message: str, event: Event, fault: Fault | None = None) -> Problem:
    stack = _lines(event.get("frames", ()))
    return Problem(kind, message, innermost(event), event.get("error"), fault, stack=stack)


def _at_top_level(kind: Kind, message: str, event: Event) -> Problem:
    """At the last line of top-level code on the way: it may be that of an imported file."""
    top = _lines(frame for frame in event["frames"] if frame["function"] == "<module>")
    problem = _raised(kind, message, event, faults.UNGUARDED)
    return replace(problem, place=top[-1] if top else problem.place, cause=Cause.SPAWN)


def _unpickling_fault(event: Event) -> Fault:
    if event["frames"] and event["frames"][-1]["function"] in ("__getattr__", "__getattribute__"):
        return faults.GETATTR
    return _fault_in(event, is_unpickling=True) or faults.UNPICKLING


def _unpicklable(event: Event) -> Problem:
    culprits = tuple(map(_culprit, event["culprits"]))
    count = sum(1 + culprit.more for culprit in culprits)
    what = {0: "what it was given", 1: "1 object"}.get(count, f"{count} objects")
    what = what if event["is_complete"] or not count else f"at least {what}"
    who = "A DataLoader that has not started yet" if event.get("is_waiting") else event["boundary"]
    fault = None
    if not culprits:
        fault = faults.TOO_DEEP if event["error"].startswith("RecursionError") else _fault_in(event)
    message = f"{who} cannot pickle {what}."
    problem = replace(_raised(Kind.UNPICKLABLE, message, event, fault), cause=Cause.PICKLING)
    built = innermost(event, "built")
    return replace(problem, culprits=culprits, boundary=event["boundary"], built=built)


def _culprit(data: Event) -> Culprit:
    name = data["name"]
    if data["is_class"] or data["type"] == "function":
        fault = faults.fault_of_name(name)
    elif data["is_module"]:
        fault = faults.MODULE
    elif data["has_getattr"] and data["error"].startswith(("RecursionError", "KeyError")):
        fault = faults.GETATTR
    else:
        fault = faults.fault_of_type(data["type"])
        if fault is faults.OTHER_OBJECT:
            fault = _fault_in(data) or fault
    fields = {key: data[key] for key in "path sent_as type dotted_type name error more".split()}
    fields |= {key: line_of(data[key]) for key in ("defined", "assigned", "holder")}
    return Culprit(**fields, fault=fault, links=tuple(map(_link, data["links"])))


def _link(data: Event) -> Link:
    defined, assigned = line_of(data["defined"]), line_of(data["assigned"])
    return Link(data["holder"], data["step"], data["attribute"], defined, assigned)


def innermost(event: Event, key: str = "frames") -> Line | None:
    return line_of(event[key][-1]) if event.get(key) else None


def _lines(frames: Iterable[Event]) -> tuple[Line, ...]:
    return tuple(filter(None, map(line_of, frames)))


def line_of(place: Event | None) -> Line | None:
    return Line(shown(place["path"]), place["line"]) if place else None
