"""What changes because a spawned worker gets a copy of an object, or shares a tensor."""

import ast
import re
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.behaviour.mutations import Mutation
from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.values import UNKNOWN, Instance, Made, Step, Value, constants
from fixit_pickle.analysis.library.handles import REMOVES_PATH
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import brief, constant_key, last_name, parent
from fixit_pickle.analysis.syntax.scopes import method_of_self, scope_of
from fixit_pickle.engine.rule import Finding, Fix, Severity

from .edit import compare_by_value

_IS_LITERAL = re.compile(r"""self\.\w+ is (?:not )?['"]""")
_NO_TENSOR = re.compile(r"\.(load|numpy|tolist|utils)\b")


def identity_tests(project: Project) -> Iterator[Finding]:
    """`self.split is "train"` holds for an interned literal, but not for its unpickled copy."""
    if not project.spelling("is", _IS_LITERAL):
        return
    for function in project.worker_code.reachable.so_far.functions:
        if not function.owner_class or not function.module.finds(_IS_LITERAL):
            continue
        for test in filter(_is_identity_test, ast.walk(function.node)):
            assert isinstance(test, ast.Compare)
            message = (
                "`is` compares with a string, and is false for the copy that a worker unpickles."
            )
            flow = project.flow.values(test.left)
            literals = list(constants(flow))
            if literals and len(literals) == len(flow):
                yield Finding(
                    test,
                    message,
                    fix=Fix("It now compares by value.", partial(compare_by_value, test)),
                )
            else:
                yield Finding(
                    test, message, advice="Use == or !=, after checking which branch runs today."
                )


def destructive_copies(project: Project) -> Iterator[Finding]:
    """A forked worker ends without running `__del__`, and a spawned one drops its copy."""
    sent = project.pickling.to_workers() if project.mentioning("__del__") else []
    classes = {each.value.cls.scope: None for each in sent if isinstance(each.value, Instance)}
    for method in {project.classes.method(cls, "__del__"): None for cls in classes}:
        if not method or "getpid" in map(last_name, ast.walk(method.node)):
            continue
        calls, _ = watched(partial(project.call_graph.code_run_by, method, False)).so_far
        for call in (each for each in calls if isinstance(each, ast.Call)):
            if project.flow.names(call.func) & REMOVES_PATH or last_name(call.func) == "unlink":
                message = f"`__del__` runs `{brief(call.func)}` in each spawned worker too."
                advice = "Keep `os.getpid()` in `__init__`, and clean up only in that process."
                yield Finding(method.node, message, [Step(call, "removes files")], advice=advice)
                break


def shared_tensors(project: Project) -> Iterator[Finding]:
    """A forked worker changes its own copy of a tensor, and a spawned one the parent's."""
    functions = project.worker_code.reachable.so_far.functions
    for method in (f for f in functions if f.name == "__getitem__" and f.owner_class):
        if any(map(method.module.mentions, ("share_memory_", "share_memory"))):
            continue
        for read in (each for each in method.attributes if method_of_self(each.value)):
            item = parent(read)
            if not isinstance(item, ast.Subscript) or not _is_view(item):
                continue
            changes = (c for c in project.mutations.of_value(item).so_far if _is_in_place(c))
            own = min(changes, key=lambda c: scope_of(c.node) is not method, default=None)
            if own and all(map(_is_tensor, project.flow.values(read) or [UNKNOWN])):
                message = (
                    f"This changes `{brief(read)}` in place. Spawned workers share its memory with "
                    "the parent, so the changes silently add up over the epochs."
                )
                # An earlier transform may have made a copy.
                severity = None if scope_of(own.node) is method else Severity.ADVICE
                advice = f"Work on `{brief(item)}.clone()`."
                yield Finding(own.node, message, advice=advice, severity=severity)


def _is_view(item: ast.Subscript) -> bool:
    return isinstance(item.ctx, ast.Load) and not isinstance(item.slice, ast.List | ast.Compare)


def _is_in_place(change: Mutation) -> bool:
    return change.is_certain or isinstance(parent(change.node), ast.AugAssign)


def _is_tensor(value: Value) -> bool:
    """`torch.load` may as well give a list of numbers."""
    name = value.name if isinstance(value, Made) else ""
    return name.startswith("torch.") and not _NO_TENSOR.search(name)


def _is_identity_test(node: ast.AST) -> bool:
    match node:
        case ast.Compare(ast.Attribute(holder), [ast.Is() | ast.IsNot()], [literal]):
            text = constant_key(literal)
            return (
                bool(method_of_self(holder))
                and isinstance(text, str)
                and len(text) > 1
                and text.isidentifier()
            )
    return False
