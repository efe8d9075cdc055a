"""Training or evaluation mode, which a pickle keeps and a state_dict doesn't."""

import ast
from collections.abc import Iterable

from fixit_pickle.analysis.flow.values import Frame, Instance, Value, may_be_same, origin
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    COMPREHENSIONS,
    ancestors,
    call_of,
    call_taking,
    last_name,
    method_call_on,
    parent,
)
from fixit_pickle.analysis.syntax.scopes import method_of_self, scope_of

from .groups import Read
from .objects import Decline, cores_of, is_loaded, is_nothing, library_names, where
from .recipes import Recipe
from .timeline import Timeline, Verdict

TRAIN, EVAL, UNKNOWN = "train", "eval", "unknown"


def _matters(project: Project, recipe: Recipe) -> bool:
    workings = recipe.workings
    if recipe.history.reads_mode or any("train" in cls.bindings for cls in workings.classes):
        return True
    calls = [*workings.calls, *(c for cls in workings.classes for s in cls.walk() for c in s.calls)]
    for call in calls:
        words = [last_name(call.func), *(keyword.arg or "" for keyword in call.keywords)]
        if any(part in word.lower() for word in words for part in facts.MODE_SENSITIVE):
            return True
        names = project.flow.names(call.func)
        if any(part in name.lower() for name in names for part in facts.MODE_SENSITIVE):
            return True
        if any(facts.role_of_library(n) and not n.startswith("torch.nn.") for n in names):
            return True
    bases = (base for cls in workings.classes for base in project.classes.library_bases(cls))
    return any(base not in ("torch.nn.Module", "torch.nn.Sequential") for base in bases)


def _mode_set_by(call: ast.Call) -> str:
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    if last_name(call.func) == EVAL or not given:
        return last_name(call.func)
    return (TRAIN if given[0].value else EVAL) if isinstance(given[0], ast.Constant) else UNKNOWN


def _modes_before(
    project: Project, recipe: Recipe, objects: list[Value], point: ast.expr, frame: Frame | None
) -> set[str]:
    """The modes that the object may be in at a point."""
    switches = recipe.history.switches
    first = EVAL if any(map(_starts_in_eval, objects)) else TRAIN
    everything = {first, *(_mode_set_by(c) if whole else UNKNOWN for c, whole in switches.items())}
    if all(_mode_set_by(call) == TRAIN for call in switches) and first == TRAIN:
        return {TRAIN}
    is_one_of_many = any(isinstance(each, COMPREHENSIONS) for each in ancestors(recipe.call))
    is_overridden = any("train" in cls.bindings for cls in recipe.workings.classes)
    if recipe.history.is_copied or is_one_of_many or is_overridden:
        return everything

    def judge(node: ast.AST, at: Frame | None) -> Verdict:
        if node is recipe.call:
            return Verdict.STOP
        assert isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
        if not switches[node]:
            return Verdict.NOTE
        found = [core.value for core in cores_of(project, node.func.value, at)]
        built = [value for value in found if not is_loaded(value) and not is_nothing(value)]
        ours = [value for value in built if any(_is_same(value, other) for other in objects)]
        if not ours:
            return Verdict.PASS if built else Verdict.NOTE
        is_sure = len(ours) == len(built) and all(map(origin, ours))
        return Verdict.STOP if is_sure else Verdict.NOTE

    timeline = Timeline(project, [recipe.call, *switches], judge)
    if timeline.called_back or any(_is_built_in(recipe, call) for call in switches):
        return everything
    met = timeline.before(point, frame)
    modes = {first} if met.is_open else set()
    for node in met.nodes:
        assert isinstance(node, ast.Call)
        modes.add(
            first if node is recipe.call else _mode_set_by(node) if switches[node] else UNKNOWN
        )
    return modes


def _is_built_in(recipe: Recipe, switch: ast.Call) -> bool:
    return scope_of(switch).function in recipe.workings.functions


def _starts_in_eval(value: Value) -> bool:
    return getattr(value, "name", "").endswith(".from_pretrained")


def _is_same(first: Value, second: Value) -> bool:
    """Two calls of one factory give two objects."""
    if isinstance(first, Instance) and isinstance(second, Instance):
        if not first.invocation or not second.invocation:
            return may_be_same(first, second)
    return may_be_same(first, second) and _call_path(first) == _call_path(second)


def _call_path(value: Value) -> ast.AST | None:
    invocation = getattr(value, "invocation", None)
    frame = invocation and invocation.frame
    made_by = frame and frame.invocation and frame.invocation.node
    function = scope_of(invocation.node).function if invocation else None
    return made_by if made_by and function and function.returns else None


def _is_set_before_use(project: Project, read: ast.expr) -> bool:
    """Whether the loading code picks a mode before it runs the model."""
    setters: dict[ast.AST, ast.expr] = {}
    runners: dict[ast.AST, ast.expr] = {}
    for node in _uses_through_wrappers(project, read):
        method, call = method_call_on(node), call_taking(node)
        if method and method[0] in facts.MODES:
            setters[method[1]] = node
        elif (method and method[0] in facts.MODE_BLIND) or (
            call and library_names(project, call) & facts.ONLOOKERS - _EXPORTS
        ):
            continue
        elif not isinstance(parent(node), ast.Compare | ast.If | ast.Expr):
            runners[call_of(node) or call or parent(node)] = node

    def judge(node: ast.AST, at: Frame | None) -> Verdict:
        subject = setters.get(node) or runners[node]
        found = [core.value for core in cores_of(project, subject, at)]
        loads = {origin(value) for value in found if is_loaded(value)}
        if node in runners:
            return (
                Verdict.NOTE
                if loads or not found or method_of_self(subject)
                else _unless_built(found)
            )
        return Verdict.STOP if len(loads) == 1 else Verdict.PASS

    met = Timeline(project, [*setters, *runners], judge).after(read)
    is_followed = not project.uses.of(read).gap or not met.is_open
    return is_followed and not any(node in runners for node in met.nodes)


_EXPORTS = frozenset({"torch.jit.trace", "torch.jit.script", "copy.deepcopy", "copy.copy"})


def _unless_built(found: Iterable[Value]) -> Verdict:
    return Verdict.PASS if all(isinstance(value, Instance) for value in found) else Verdict.NOTE


def _uses_through_wrappers(project: Project, start: ast.expr) -> list[ast.expr]:
    starts, nodes = [start], []
    for each in starts:
        for use in project.uses.of(each).in_repository():
            owner, call = parent(use.node), call_taking(use.node)
            inner: ast.expr | None = None
            if isinstance(owner, ast.Attribute) and owner.attr in facts.MODEL_WRAPPERS.values():
                inner = owner
            elif call and project.flow.names(call.func) & facts.MODEL_WRAPPERS.keys():
                inner = call
            if not inner:
                nodes.append(use.node)
            elif inner not in starts:
                starts.append(inner)
    return nodes


def _modes_when_new(recipe: Recipe, objects: list[Value]) -> set[str]:
    """Building it again may repeat a switch that is made inside a factory or its setup."""
    for call in recipe.history.switches:
        if _is_built_in(recipe, call) or any(s in ancestors(call) for s in recipe.setup):
            return {UNKNOWN}
    return {EVAL if any(map(_starts_in_eval, objects)) else TRAIN}


def mode_to_set(project: Project, recipe: Recipe, read: Read, reused: Recipe | None) -> str | None:
    """The method to call, if the object's mode would otherwise not be the saved one."""
    if not _matters(project, recipe) and "training" not in read.usage.members:
        return None
    objects = [core.value for entry in read.entries for core in entry.built]
    saved = {
        mode
        for entry in read.entries
        for mode in _modes_before(project, recipe, objects, *entry.save.moment)
    }
    current = _modes_when_new(recipe, objects)
    if reused:
        there = [core.value for core in cores_of(project, reused.call, reused.frame)]
        current = _modes_before(
            project, reused, objects if reused is recipe else there, read.node, None
        )
    is_certain = len(saved) == 1 and UNKNOWN not in saved
    if (is_certain and saved == current) or _is_set_before_use(project, read.node):
        return None
    if is_certain:
        return min(saved)
    raise Decline(
        "it may be saved in eval mode, which a state_dict doesn't record, and the code after "
        f"{where(read.node)} runs it without calling `.eval()` or `.train()` first",
        read.node,
    )
