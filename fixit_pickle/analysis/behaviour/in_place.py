"""Which argument a library's function writes to."""

import ast
from collections.abc import Collection

from ..library.effects import MUTATING_FUNCTIONS, MUTATING_METHODS, Effect, effect_of
from ..syntax.nodes import last_name, parent

_BUILTIN_TYPES = ("builtins.list", "builtins.dict", "builtins.set")


def is_output(argument: ast.expr, call: ast.Call, names: Collection[str]) -> bool:
    if isinstance(keyword := parent(argument), ast.keyword):
        return keyword.arg in ("out", "dst", "namespace")
    if last_name(call.func) in ("parse_args", "parse_known_args"):
        return argument in call.args[1:]
    # A computation whose result is not used must have one.
    outputs = {"numpy": call.args[1:][-1:], "cv2": call.args[:2]}
    return isinstance(parent(call), ast.Expr) and any(
        argument in outputs.get(name.rpartition(".")[0], ()) and effect_of(name) is Effect.WORKS
        for name in names
        if name not in MUTATING_FUNCTIONS
    )


def works_in_place(function: str) -> bool:
    owner, _, method = function.rpartition(".")
    if function in MUTATING_FUNCTIONS or (owner in _BUILTIN_TYPES and method in MUTATING_METHODS):
        return True
    if function.startswith("torch."):
        return function.endswith("_") and not function.endswith("__")
    return function.endswith(".shuffle") and ("random" in function or function[0] == "?")
