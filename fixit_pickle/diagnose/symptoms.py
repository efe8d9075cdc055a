"""Which fault an error message points to, in the wordings of Python 3.5 to 3.14."""

import re
from collections.abc import Callable
from typing import NamedTuple

from . import faults
from .faults import Fault
from .pasted import loose, unwrapped


class Symptom(NamedTuple):
    fault: Fault
    # What happened, in one sentence.
    what: str
    # The type, or the qualified name, that the message gives.
    subject: str = ""
    # The module in which that name was looked for.
    module: str = ""


_Reader = Callable[[re.Match[str]], Symptom]
_CANT = r"(?:can't|cannot|could not)"
_NAME = r"[\w.<>*\\]{0,300}"
_OBJECT = rf"<(?:(?:class|enum|type) '|\w{{0,9}}function )(?P<name>{_NAME}?)(?:'| at 0x\w+)>?"


def _of_type(name: str) -> Symptom:
    what = f"An object that had to be pickled holds a value of type `{name}`."
    return Symptom(faults.fault_of_type(name), what, name)


def _restored(name: str) -> str:
    """A qualified name that went through Markdown, which takes <locals> and <lambda> for tags."""
    name = re.sub(r"<(\w+)>?", r"<\1>", name.replace("**", "__").replace("\\", ""))
    *owners, last = name.split(".")
    return ".".join([*(owner or "<locals>" for owner in owners), last or "<lambda>"])


def _of_name(name: str, module: str = "") -> Symptom:
    name = _restored(name)
    owner, _, last = name.replace(".<locals>", "").rpartition(".")
    title = "A lambda" if last == "<lambda>" else f"`{last}`"
    what = f"{title}{f', defined in `{owner}`,' if owner else ''} had to be pickled."
    return Symptom(faults.fault_of_name(name), what, name, module)


def _local(found: re.Match[str]) -> Symptom:
    return _of_name(found["quoted"] or found["name"] or "")


def _lookup(found: re.Match[str]) -> Symptom:
    name, reason = found["name"], found["reason"]
    place = loose(rf"lookup {_NAME} on ([\w.]+) failed|module(?: named)? '([\w.]+)'").search(reason)
    module = (place[1] or place[2]) if place else ""
    if spelt := loose(rf"(?:found|object) as ([\w.]+)\.{re.escape(name)}").search(reason):
        module = spelt[1]
    if "<class" not in found[0]:
        return _of_name(name, module)
    # Up to 3.5, pickle tried a built-in type by name too.
    if module == "builtins" or faults.fault_of_type(name) is not faults.OTHER_OBJECT:
        return _of_type(name)
    return _of_name(name.removeprefix(f"{module}."), module)


def _bare_lookup(found: re.Match[str]) -> Symptom:
    """A page has dropped the whole of `<function f at 0x1>`."""
    name, module = found["name"], found["module"]
    return _of_type(name) if module in ("builtins", "_thread") else _of_name(name, module)


def _missing_definition(found: re.Match[str]) -> Symptom:
    name, module = _restored(found["name"]), (found["module"] or "").replace("**", "__")
    what = f"Unpickling needed `{name}`{f' from the module `{module}`' if module else ''}."
    return Symptom(faults.MISSING_DEFINITION, what, name, module)


def _missing_module(found: re.Match[str]) -> Symptom:
    what = f"Unpickling needed the module `{found['module']}`."
    return Symptom(faults.MISSING_MODULE, what, module=found["module"])


def _weights_only(found: re.Match[str]) -> Symptom:
    named = loose(r"GLOBAL ([\w.]+?) was|Unsupported class ([\w.]+)").search(found.string)
    name = (named[1] or named[2]) if named else ""
    what = f"torch.load refused a checkpoint{f' that holds `{name}`' if name else ''}."
    return Symptom(faults.WEIGHTS_ONLY, what, name)


def _always(fault: Fault, what: str) -> _Reader:
    return lambda _: Symptom(fault, what)


_ANYWHERE: dict[str, _Reader] = {
    rf"{_CANT} (?:pickle|get) local (?:object|attribute) (?:{_OBJECT}|'(?P<quoted>[^']*)')": _local,
    rf"{_CANT} pickle {_OBJECT}(?P<reason>:.{{0,600}})": _lookup,
    rf"{_CANT} pickle <function at 0x": lambda _: _of_name("<lambda>"),
    rf"pickle : attribute lookup (?P<name>{_NAME}) on (?P<module>[\w.]+) failed": _bare_lookup,
    r"it's not (?:the same object|found) as (?P<module>[\w.]+)\.(?P<name>\w*)": _bare_lookup,
    rf"{_CANT} serialize a (?:bytes object|string) larger than 4 GiB": _always(
        faults.TOO_LARGE, "More than 4 GiB had to be pickled in one piece."
    ),
    r"h5py objects cannot be pickled": lambda _: _of_type("h5py"),
    rf"{_CANT} (?:pickle|serialize):? '?([\w.]+)'? (?:object|instances)": lambda m: _of_type(m[1]),
    r"\b(\w{1,40}) objects should only be shared between processes through inheritance": (
        lambda m: Symptom(faults.SHARED, f"A multiprocessing {m[1]} had to be pickled.", m[1])
    ),
    r"pool objects cannot be passed between processes": _always(
        faults.SHARED, "A pool had to be pickled, probably as an attribute of `self`."
    ),
    r"(ctypes) objects containing pointers cannot be pickled": lambda m: _of_type(m[1]),
    r"cannot be pickled', '(\w+)'": lambda m: _of_type(m[1]),
    r'Pickling of "([\w.]+)" instances is not enabled': lambda m: _of_type(m[1]),
    r"no default __reduce__ due to|cannot be converted to a Python object for pickling": _always(
        faults.OTHER_OBJECT, "An object of a compiled extension had to be pickled."
    ),
    r"Cowardly refusing to serialize non-leaf tensor": _always(
        faults.GRAPH, "A tensor that is part of an autograd graph had to be sent to a process."
    ),
    r"An attempt has been made to start a new process|finished its bootstrapping phase": _always(
        faults.UNGUARDED, "The script starts processes while it is being imported."
    ),
    r"is already open in this process": _always(
        faults.LMDB_TWICE, "An lmdb database was opened a second time."
    ),
    r"context has already been set": _always(
        faults.UNGUARDED, "set_start_method() was called a second time, or in a worker."
    ),
    r"cannot find context for 'fork(?:server)?'": _always(
        faults.START_METHOD, "The program asks for a start method that this platform lacks."
    ),
    r"Can't get attribute '(?P<name>[^']*)' on(?: <module '(?P<module>[^']+)')?": (
        _missing_definition
    ),
    r"Weights only load failed|WeightsUnpickler error": _weights_only,
}
# These mean something else outside pickle.
_WHILE_UNPICKLING: dict[str, _Reader] = {
    r"module '(?P<module>[^']+)' has no attribute '(?P<name>[^']+)'": _missing_definition,
    r"No module named '(?P<module>[^']+)'": _missing_module,
}


def recognise(error: str, is_unpickling: bool = False) -> Symptom | None:
    """`error` is an exception as Python prints it, after the traceback."""
    readers = _ANYWHERE | _WHILE_UNPICKLING if is_unpickling else _ANYWHERE
    # A pool quotes the error of a result that it could not send.
    flat = unwrapped(error).replace("\\'", "'")
    for pattern, read in readers.items():
        if found := loose(pattern, re.IGNORECASE).search(flat):
            return read(found)
    return None
