"""From the probe's events to problems that a person can act on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import faults
from .faults import Fault
from .run import Ending, Event, Run
from .symptoms import recognise


@dataclass(frozen=True)
class Line:
    # From the current folder, if it is below that.
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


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


@dataclass(frozen=True)
class Problem:
    kind: str
    message: str
    place: Line | None = None
    error: str | None = None
    fault: Fault | None = None
    culprits: tuple[Culprit, ...] = ()


def problems_of(run: Run) -> list[Problem]:
    found = list(_certain(run))
    # What the program might have handled matters once it has failed.
    if not found and (run.status or run.ending is Ending.TIMED_OUT):
        found = list(_suspected(run))
    # Every worker meets the same problem.
    return list({(each.kind, each.place, each.culprits): each for each in found}.values())


def _certain(run: Run) -> Iterator[Problem]:
    listed: set[Culprit] = set()
    for event in run.events:
        match event["event"]:
            case "unpicklable" if not event.get("is_handled"):
                problem = _unpicklable(event)
                # The validation loader mostly has the training loader's faults.
                if not problem.culprits or not listed.issuperset(problem.culprits):
                    yield problem
                listed.update(problem.culprits)
            case "unguarded":
                place = _top_level(event)
                message = "A worker tried to start processes while it imported the script."
                yield Problem("missing-guard", message, place, fault=faults.UNGUARDED)
            case "import-failed":
                message = "A worker failed while it imported the script again."
                place = _top_level(event)
                yield Problem("import-failed", message, place, event["error"], faults.UNGUARDED)
            case "unpickling-failed":
                message = "A process could not unpickle what it was sent."
                yield _raised("unpickling-failed", message, event, _unpickling_fault(event))
            case "missing-global":
                message = (
                    f"A worker lacks the global `{event['name']}`, "
                    f"which the parent assigns at {line_of(event['assigned'])}."
                )
                yield _raised("missing-global", message, event, faults.MISSING_GLOBAL)
            case "forked":
                message = f"The program starts its workers by fork, so {run.method} was not tried."
                yield Problem("start-method", message, innermost(event), None, faults.START_METHOD)
            case "worker-died":
                yield _worker_error(event)


def _suspected(run: Run) -> Iterator[Problem]:
    uncaught = run.of("uncaught")[-1:]
    handled = [
        event
        for event in run.of("unpicklable")
        if not uncaught or event["error"] == uncaught[0]["error"]
    ]
    raised = [
        event
        for event in run.of("worker-raised")
        # The parent raises a worker's error again, as it is or inside another.
        if not uncaught or event["error"].splitlines()[-1] in uncaught[0]["error"]
    ]
    if handled:
        yield _unpicklable(handled[-1])
    elif raised:
        yield _worker_error(raised[0])
    elif uncaught and run.status:
        message = "The program raised an exception."
        yield _raised("crash", message, uncaught[0], _fault_in(uncaught[0]))


def _worker_error(event: Event) -> Problem:
    # An attribute that the parent gave to a module or a class is a global by another name.
    if re.match(r"AttributeError: (module|type object) '.*' has no attribute", event["error"]):
        message = "A worker lacks an attribute, perhaps one that only the parent sets."
        return _raised("missing-global", message, event, faults.MISSING_GLOBAL)
    return _raised("worker-error", "A worker raised an exception.", event, _fault_in(event))


def _fault_in(event: Event, is_unpickling: bool = False) -> Fault | None:
    symptom = recognise(event["error"], is_unpickling)
    return symptom.fault if symptom else None


def _raised(kind: str, message: str, event: Event, fault: Fault | None) -> Problem:
    return Problem(kind, message, innermost(event), event["error"], fault)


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
    return Problem("unpicklable", message, innermost(event), event["error"], fault, culprits)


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
    plain = {key: data[key] for key in ("path", "sent_as", "type", "name", "error", "more")}
    defined, assigned, holder = (line_of(data[key]) for key in ("defined", "assigned", "holder"))
    return Culprit(**plain, fault=fault, defined=defined, assigned=assigned, holder=holder)


def innermost(event: Event) -> Line | None:
    return line_of(event["frames"][-1]) if event["frames"] else None


def _top_level(event: Event) -> Line | None:
    """The last line of top-level code on the way: it may be that of an imported file."""
    frames = [frame for frame in event["frames"] if frame["function"] == "<module>"]
    return line_of(frames[-1]) if frames else innermost(event)


def line_of(place: Event | None) -> Line | None:
    if not place:
        return None
    path, here = Path(place["path"]), Path.cwd()
    shown = path.relative_to(here) if path.is_relative_to(here) else path
    return Line(shown.as_posix(), place["line"])
