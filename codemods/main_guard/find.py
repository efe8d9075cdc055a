"""What goes wrong when a worker imports this script again."""

import ast
from typing import NamedTuple

from fixit_pickle.analysis.flow.roles import role_of
from fixit_pickle.analysis.flow.values import Function, Step
from fixit_pickle.analysis.library.checkpoints import LOAD, Role
from fixit_pickle.analysis.library.effects import Effect, effect_of
from fixit_pickle.analysis.processes.prerequisites import Script
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    ancestors,
    brief,
    constant_key,
    dotted,
    evaluated_nodes,
    last_name,
    parent,
    start,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import Module, inner_scope, scope_of

_WRITERS = {"write", "writerow", "write_text", "save", "savez", "dump", "to_csv"}
_PARENT_TESTS = {"__name__", "in_parent", "current_process", "parent_process", "get_worker_info"}


class ImportTimeFault(NamedTuple):
    script: Script
    node: ast.AST
    message: str
    step: Step | None
    # The statements to guard, if not all of the work.
    only: list[ast.stmt] | None = None
    # The workers run, but waste time and memory.
    is_only_costly: bool = False


def find_fault(project: Project, module: Module) -> ImportTimeFault | None:
    # Workers import neither a notebook nor the `__main__.py` of a package.
    if module.source.is_notebook or module.path.rpartition("/")[2] == "__main__.py":
        return None
    starts = project.startup.by_module.so_far[module]
    script = Script(project, module)
    exposed = [
        entry for entry in starts if not any(map(runs_only_in_parent, _chain(entry, starts[entry])))
    ]
    if exposed:
        first = min(exposed, key=start)
        message = "This starts processes at import time, and each of them imports this file again."
        return ImportTimeFault(script, first, message, starts[first])
    outside = [s for s in script.statements if not under_main_guard(s)]
    step = starts[min(starts, key=start)]
    for statement in outside:
        cause = project.effects.of(statement).get(Effect.CLOBBERS)
        if cause and not runs_only_in_parent(cause):
            call = brief(getattr(cause, "func", cause))
            message = f"Each worker imports this file, and so runs `{call}` again."
            return ImportTimeFault(script, statement, message, step)
        if runs_at_exit(statement) and _cleans_up(project, statement):
            message = "Each worker imports this file, and so runs this clean-up when it ends."
            return ImportTimeFault(script, statement, message, step, [statement])
        if _writes_again(script, statement):
            message = "Each worker imports this file, and so writes to the disk here again."
            return ImportTimeFault(script, statement, message, step)
    setters = [s for s in outside if _sets_start_method(s)]
    if setters:
        message = "Each worker imports this file, where setting the start method again raises."
        return ImportTimeFault(script, setters[0], message, step, setters)
    for statement in outside:
        if what := _heavy_work(script, statement):
            message = f"Each worker imports this file, and so {what} again for nothing."
            return ImportTimeFault(script, statement, message, step, is_only_costly=True)
    return None


def _heavy_work(script: Script, statement: ast.stmt) -> str | None:
    """If the statement builds a model or reads a checkpoint that no worker uses."""
    project = script.project
    if not isinstance(statement, ast.Assign) or not isinstance(statement.value, ast.Call):
        return None
    values = project.flow.quick_values(statement.value).so_far
    names = [getattr(value, "name", "") for value in values]
    # A single layer or a loss costs nothing.
    is_model = any(
        role_of(project, value) is Role.MODEL and not name.startswith("torch.nn.")
        for value, name in zip(values, names, strict=True)
    )
    is_model &= not last_name(statement.targets[0]).lower().startswith(("crit", "loss"))
    if not (is_model or LOAD in names or "torch.nn.Sequential" in names):
        return None
    read = project.worker_code.reachable.so_far.globals
    needed = [s for (h, n) in read if h is script.module for s in script.writers(n, {None})]
    if statement in script.closure(needed):
        return None
    return "reads this checkpoint" if LOAD in names else "builds this model"


def runs_at_exit(statement: ast.stmt) -> bool:
    """A forked worker ends without calling what is registered."""
    call = statement.value if isinstance(statement, ast.Expr) else statement
    callees = [getattr(call, "func", call), *getattr(statement, "decorator_list", ())]
    return "atexit.register" in map(dotted, callees)


def _cleans_up(project: Project, registration: ast.stmt) -> bool:
    if isinstance(registration, ast.FunctionDef):
        return Effect.WRITES in project.effects.of(inner_scope(registration))
    given = getattr(getattr(registration, "value", None), "args", ())[:1]
    return any(
        Effect.WRITES in project.effects.of(each.scope)
        if isinstance(each, Function)
        else Effect.WRITES in effect_of(getattr(each, "name", ""))
        for node in given
        for each in project.flow.values(node)
    )


def _writes_again(script: Script, statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If) and _asks_for_parent(statement.test):
        return False
    call = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(call, ast.Call) and last_name(call.func) in _WRITERS:
        return Effect.WRITES in script.project.effects.of(call) and "std" not in brief(call.func)
    return script.makes_new_folder(statement)


def _chain(entry: ast.AST, step: Step | None) -> list[ast.AST]:
    nodes = [entry]
    while step:
        nodes.append(step.node)
        step = step.earlier
    return nodes


def runs_only_in_parent(node: ast.AST) -> bool:
    """Under a main guard in any spelling, such as the `else` of its negation."""
    function = scope_of(node).function
    for owner in ancestors(node):
        if isinstance(owner, ast.If) and _asks_for_parent(owner.test):
            return True
        if function and owner is function.node:
            break
    exits = (parent(statement) for statement in (function.returns if function else ()))
    return any(
        isinstance(test, ast.If) and start(test) < start(node) and _asks_for_parent(test.test)
        for test in exits
    )


def _asks_for_parent(test: ast.expr) -> bool:
    return any(last_name(node) in _PARENT_TESTS for node in ast.walk(test))


def _sets_start_method(statement: ast.stmt) -> bool:
    return not isinstance(statement, ast.Try) and any(
        isinstance(call, ast.Call)
        and last_name(call.func) == "set_start_method"
        and len(call.args) + len(call.keywords) == 1
        # A forked worker imports nothing.
        and constant_key((call.args or [call.keywords[0].value])[0]) != "fork"
        and not runs_only_in_parent(call)
        and not any(
            isinstance(a, ast.If) and "get_start_method" in brief(a.test, 200)
            for a in ancestors(call)
        )
        for call in evaluated_nodes(statement)
    )
