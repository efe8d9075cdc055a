"""A `__getattr__` that fails while its object is being unpickled.

Pickle makes an empty object and asks it for `__setstate__`. A `__getattr__` that reads one of the
object's own attributes then calls itself without end.
"""

import ast
from functools import partial

from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    call_of,
    constant_key,
    dotted,
    last_name,
    positional_parameters,
)
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self
from fixit_pickle.engine.rule import Fix

from .edit import refuse_pickle_names

_OWN_UNPICKLING = ("__setstate__", "__reduce__", "__reduce_ex__", "__new__")
_PLAIN_BASES = ("abc.ABC", "typing.Generic", "collections.abc.", "builtins.dict", "builtins.list")


def has_plain_bases(project: Project, cls: Scope) -> bool:
    """Whether no base class from a library takes part in pickling."""
    bases = project.classes.library_bases(cls)
    return all(project.library.is_dataset(base) or base.startswith(_PLAIN_BASES) for base in bases)


def failing_hook(project: Project, cls: Scope) -> tuple[Scope, ast.expr] | None:
    """The class's `__getattr__`, and the read in it that fails on an empty object."""
    classes = project.classes
    hook = classes.method(cls, "__getattr__")
    if not hook or len(positional_parameters(hook.definition)) != 2:
        return None
    if any(classes.lookup(cls, name) for name in _OWN_UNPICKLING):
        return None
    if not has_plain_bases(project, cls):
        return None
    asked, seen = "__setstate__", set()
    while True:
        seen.add(asked)
        read = _EmptyRun(project, cls, hook, asked).first_failure()
        if not read:
            return None
        name = _own_attribute(read)
        if name is None or name in seen:
            return hook, read
        asked = name


def _own_attribute(node: ast.AST) -> str | None:
    """The `x` of `self.x`, `getattr(self, "x")` or `hasattr(self, "x")`."""
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
        return node.attr if method_of_self(node.value) else None
    if isinstance(node, ast.Call) and dotted(node.func) in ("getattr", "hasattr"):
        if len(node.args) > 1 and method_of_self(node.args[0]):
            return name if isinstance(name := constant_key(node.args[1]), str) else None
    return None


class _Stop(Exception):
    """The method returns or raises, or what it does can't be told."""


class _EmptyRun:
    """Follows `__getattr__(asked)` on an object that has no attributes."""

    def __init__(self, project: Project, cls: Scope, hook: Scope, asked: str) -> None:
        self.project, self.cls, self.hook, self.asked = project, cls, hook, asked
        self.parameter = positional_parameters(hook.definition)[1].arg
        self.entered: set[Scope] = set()
        # The variables that hold the outcome of a test.
        self.flags: dict[str, bool] = {}

    def first_failure(self) -> ast.expr | None:
        assert isinstance(self.hook.node, ast.FunctionDef)
        try:
            return self._block(self.hook.node.body)
        except _Stop:
            return None

    def _block(self, block: list[ast.stmt]) -> ast.expr | None:
        return next(filter(None, map(self._statement, block)), None)

    def _statement(self, statement: ast.stmt) -> ast.expr | None:
        if isinstance(statement, ast.If):
            failure, holds = self._test(statement.test)
            return failure or self._block(statement.body if holds else statement.orelse)
        if isinstance(statement, ast.Try):
            return self._try(statement)
        if failure := self._failure_in(statement):
            return failure
        if isinstance(statement, ast.Return | ast.Raise):
            raise _Stop
        return None

    def _try(self, statement: ast.Try) -> ast.expr | None:
        caught = {last_name(n) for h in statement.handlers for n in ast.walk(h.type or h)}
        is_bare = any(handler.type is None for handler in statement.handlers)
        if is_bare or caught & {"Exception", "BaseException", "RecursionError", "RuntimeError"}:
            raise _Stop
        failures = (self._failure_in(each) for each in statement.body)
        failure = next(filter(None, failures), None)
        if failure and (_own_attribute(failure) or "KeyError" not in caught):
            return failure
        return self._block(statement.handlers[0].body) if statement.handlers else None

    def _test(self, test: ast.expr) -> tuple[ast.expr | None, bool]:
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            failure, holds = self._test(test.operand)
            return failure, not holds
        if isinstance(test, ast.BoolOp):
            for operand in test.values:
                failure, holds = self._test(operand)
                if failure or holds == isinstance(test.op, ast.Or):
                    break
            return failure, holds
        if failure := self._failure_in(test):
            return failure, False
        return None, self._holds(test)

    def _holds(self, test: ast.expr) -> bool:
        if isinstance(test, ast.Name) and test.id in self.flags:
            return self.flags[test.id]
        if isinstance(test, ast.Compare) and len(test.ops) == 1:
            operator, right = test.ops[0], test.comparators[0]
            is_negated = isinstance(operator, ast.NotIn | ast.NotEq)
            if isinstance(operator, ast.In | ast.NotIn) and _is_own_table(right):
                return is_negated
            if dotted(test.left) == self.parameter:
                return (self.asked in self._strings(right)) != is_negated
        elif isinstance(test, ast.Call) and len(test.args) == 1:
            if dotted(test.func) == f"{self.parameter}.startswith":
                return self.asked.startswith(self._strings(test.args[0]))
            if dotted(test.func) == f"{self.parameter}.endswith":
                return self.asked.endswith(self._strings(test.args[0]))
        raise _Stop

    def _strings(self, node: ast.expr) -> tuple[str, ...]:
        flow = self.project.flow.values(node)
        spelt = [getattr(value, "node", None) for value in flow]
        keys = [constant_key(e) for each in spelt for e in getattr(each, "elts", [each])]
        if None in keys:
            raise _Stop
        return tuple(map(str, keys))

    def _failure_in(self, code: ast.AST) -> ast.expr | None:
        if isinstance(value := getattr(code, "value", None), ast.BoolOp) and isinstance(
            code, ast.stmt
        ):
            failure, holds = self._test(value)
            self.flags |= dict.fromkeys(map(last_name, getattr(code, "targets", ())), holds)
            return failure
        for node in ast.walk(code):
            if isinstance(node, ast.IfExp) and not self._failure_in(node.test):
                return self._failure_in(node.body if self._test(node.test)[1] else node.orelse)
            if isinstance(node, ast.Subscript) and _is_own_table(node.value):
                if isinstance(node.ctx, ast.Load) and not method_of_self(node.value):
                    return node
            elif isinstance(node, ast.expr) and (name := _own_attribute(node)):
                if failure := self._failure_of_lookup(node, name):
                    return failure
        return None

    def _failure_of_lookup(self, node: ast.expr, name: str) -> ast.expr | None:
        classes = self.project.classes
        getter = classes.method(self.cls, name)
        if getter and getter.is_property and getter not in self.entered:
            self.entered.add(getter)
            return self._failure_in(getter.node)
        is_library_method = call_of(node) and hasattr(dict, name)
        is_on_class = name.endswith("__") or classes.lookup(self.cls, name) or is_library_method
        return None if is_on_class else node


def _is_own_table(node: ast.expr) -> bool:
    """`self.__dict__`, `vars(self)` or, for a dict, `self`."""
    if isinstance(node, ast.Call) and dotted(node.func) == "vars" and node.args:
        return bool(method_of_self(node.args[0]))
    is_table = isinstance(node, ast.Attribute) and node.attr == "__dict__"
    return bool(
        method_of_self(node.value if isinstance(node, ast.Attribute) and is_table else node)
    )


def fix_hook(hook: Scope) -> Fix:
    description = "`__getattr__` now refuses the two names that pickle looks for."
    return Fix(description, partial(refuse_pickle_names, hook))
