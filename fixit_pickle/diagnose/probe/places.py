"""Lines of the user's own code: on the stack, and where something was defined or assigned."""

import dis
import linecache
import os
import re
import sys
import traceback
import types
from typing import Any, Dict, Iterable, Iterator, List, Optional, Tuple

# path, line, function
Place = Dict[str, Any]

_STARTED_IN = os.getcwd()
_NOT_USERS = tuple(os.path.dirname(os.path.abspath(f)) + os.sep for f in (os.__file__, __file__))
_INSTALLED = re.compile(r"[\\/](site|dist)-packages[\\/]")
_MAX_FRAMES = 40


def is_users(filename: str) -> bool:
    return not (filename.startswith(("<", *_NOT_USERS)) or _INSTALLED.search(filename))


def place(filename: str, line: int, function: str = "") -> Place:
    path = os.path.normpath(os.path.join(_STARTED_IN, filename))
    return {"path": path, "line": line, "function": function}


def _users(frames: Iterable[Tuple[types.FrameType, int]]) -> List[Place]:
    codes = ((frame.f_code, line) for frame, line in frames)
    return [place(c.co_filename, line, c.co_name) for c, line in codes if is_users(c.co_filename)]


def stack() -> List[Place]:
    """Outermost first."""
    return _users(traceback.walk_stack(sys._getframe()))[::-1]


def raised_through(error: BaseException) -> List[Place]:
    """Outermost first. The middle of a runaway recursion is left out."""
    frames = _users(traceback.walk_tb(error.__traceback__))
    del frames[_MAX_FRAMES // 2 : -_MAX_FRAMES // 2]
    return frames


def definition(value: object) -> Optional[Place]:
    """Of a function, a generator or a class."""
    if isinstance(value, types.FunctionType):
        code = value.__code__
    elif isinstance(value, types.GeneratorType):
        code = value.gi_code
    else:
        return _class_definition(value) if isinstance(value, type) else None
    is_in_file = not code.co_filename.startswith("<")
    return place(code.co_filename, code.co_firstlineno) if is_in_file else None


def _class_definition(cls: type) -> Optional[Place]:
    """`inspect` cannot tell two local classes of one name apart. Their methods can."""
    first = min(_methods(cls), key=lambda code: code.co_firstlineno, default=None)
    module_file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    filename = first.co_filename if first else module_file
    if not filename or not is_users(filename):
        return None
    lines = linecache.getlines(place(filename, 0)["path"])
    header = re.compile(rf"\s*class\s+{re.escape(cls.__name__)}\b")
    found = [number for number, text in enumerate(lines, 1) if header.match(text)]
    if first:
        found = [number for number in found if number <= first.co_firstlineno][-1:]
    return place(filename, found[0]) if len(found) == 1 else None


def _methods(cls: type) -> Iterator[types.CodeType]:
    for member in list(vars(cls).values()):
        if isinstance(member, types.FunctionType) and is_users(member.__code__.co_filename):
            yield member.__code__


def attribute_store(cls: type, name: str) -> Optional[Place]:
    """The line on which a method sets the attribute, preferably in `__init__`."""
    codes = [code for base in cls.__mro__ for code in _methods(base)]
    codes.sort(key=lambda code: code.co_name != "__init__")
    stores = (_stores(code, name, "STORE_ATTR", skips_constants=True) for code in codes)
    return next((each for found in stores for each in found), None)


def global_store(filename: str, name: str, is_attribute: bool) -> Optional[Place]:
    """The line on which a file binds the global, or sets such an attribute."""
    try:
        with open(place(filename, 0)["path"], "rb") as file:
            module = compile(file.read(), filename, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError):
        return None
    stores = [] if is_attribute else list(_stores(module, name, "STORE_NAME"))
    codes = [module]
    for code in codes:
        stores += _stores(code, name, "STORE_GLOBAL")
        stores += _stores(code, name, "STORE_ATTR") if is_attribute else ()
        codes += [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return stores[0] if stores else None


def _stores(
    code: types.CodeType, name: str, opname: str, skips_constants: bool = False
) -> Iterator[Place]:
    lines = dict(dis.findlinestarts(code))
    line = code.co_firstlineno
    instructions = list(dis.get_instructions(code))
    for index, instruction in enumerate(instructions):
        line = lines.get(instruction.offset) or line
        if instruction.opname == opname and instruction.argval == name:
            # `self.env = None` is a placeholder.
            if not skips_constants or instructions[index - 2].opname != "LOAD_CONST":
                yield place(code.co_filename, line)
