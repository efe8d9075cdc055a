"""Which expressions a worker count comes from, and whether the code alone decides it."""

import ast
import re
from collections.abc import Iterator

from fixit_pickle.analysis.behaviour.mutations import certain
from fixit_pickle.analysis.flow.values import Built, Flow, Made, Step
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.library.values import MACHINE_FACTS
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    ancestors,
    call_taking,
    defaults,
    dotted,
    is_main_guard,
    is_none,
    last_name,
    parent,
    positional_parameters,
)
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, module_of, scope_of

_PLATFORM = re.compile(r"os\.name|platform|windows|win32|darwin|macos", re.IGNORECASE)
_COMMAND_DECORATORS = frozenset({"command", "callback", "option", "argument"})
# Past it, a count is taken to be one that can be set already.
_MAX_DEPTH = 8

# Where a value is written, with the last step of its route. None stands for a flag, a
# configuration file or anything else that is out of sight.
Sources = dict[ast.expr | None, Step | None]


def is_number(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is int


def is_zero(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and node.value == 0


def conditions(node: ast.AST) -> Iterator[ast.expr]:
    """The tests that decide whether a node runs, within its function."""
    for owner in ancestors(node):
        if isinstance(owner, ast.FunctionDef | ast.AsyncFunctionDef):
            return
        if isinstance(owner, ast.If | ast.IfExp) and node is not owner.test:
            if not is_main_guard(owner):
                yield owner.test
        node = owner


class Counts:
    def __init__(self, project: Project) -> None:
        self.project = project

    def sources(self, flow: Flow, depth: int = 0) -> Sources:
        """It sees through `int(x)`."""
        found: Sources = {}
        for value, step in flow.items():
            node = value.node if isinstance(value, Built | Made) else None
            if not isinstance(node, ast.expr) or module_of(node).source.is_notebook:
                found[None] = None
            elif (inner := self.converted(node)) and depth < _MAX_DEPTH:
                found |= self.sources(self.project.flow.values(inner), depth + 1)
            elif not is_none(node):
                found[node] = step
                if self._is_set_by_name(node):
                    found[None] = None
        return found

    def _is_set_by_name(self, value: ast.expr) -> bool:
        """Whether `setattr(config, key, ...)` or the like replaces what this is assigned to."""
        project, statement = self.project, parent(value)
        if not isinstance(statement, ast.Assign | ast.AnnAssign):
            return False
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        scope = scope_of(statement)
        if isinstance(target, ast.Name) and not scope.outer:
            return project.mutations.sets_any_global(scope.module)
        method = method_of_self(target.value) if isinstance(target, ast.Attribute) else None
        if not (cls := method.owner_class if method else scope if scope.is_class else None):
            return False
        # A dataclass's fields are what Hydra, tyro and their like turn into flags.
        if cls is scope and project.classes.fields(cls):
            if any(map(call_taking, project.references.of_definition(cls))):
                return True
        changes = certain(project.mutations.of_attribute(cls, last_name(target)))
        return any(last_name(change.node) != last_name(target) for change in changes)

    def sources_of(self, node: ast.expr) -> Sources:
        return self.sources(self.project.flow.values(node))

    def converted(self, node: ast.AST) -> ast.expr | None:
        """The `x` of `int(x)`."""
        if isinstance(node, ast.Call) and len(node.args) == 1:
            if "builtins.int" in self.project.flow.names(node.func):
                return node.args[0]
        return None

    def are_fixed(self, sources: Sources, depth: int = 0) -> bool:
        """Whether nobody can set the count without editing the code."""
        return bool(sources) and all(node and self._is_fixed(node, depth) for node in sources)

    def is_fixed(self, node: ast.expr) -> bool:
        return self.are_fixed(self.sources_of(node))

    def _is_fixed(self, node: ast.expr, depth: int) -> bool:
        if is_number(node):
            return not _is_command_default(node)
        operands = [self.sources_of(each) for each in self._operands(node)]
        if not operands or depth > _MAX_DEPTH:
            return False
        fixed = [self.are_fixed(each, depth + 1) for each in operands]
        # `min(4, cpu_count())` and `4 * device_count()` are a literal, fitted to the machine.
        is_fitted = last_name(getattr(node, "func", node)) == "min" or isinstance(
            getattr(node, "op", None), ast.Mult
        )
        return any(fixed) and all(
            is_fixed or (is_fitted and self._is_machine_fact(each))
            for is_fixed, each in zip(fixed, operands, strict=True)
        )

    def _operands(self, node: ast.expr) -> list[ast.expr]:
        if isinstance(node, ast.BinOp):
            return [node.left, node.right]
        if not isinstance(node, ast.Call) or node.keywords:
            return []
        if self.project.flow.names(node.func).isdisjoint({"builtins.min", "builtins.max"}):
            return []
        if len(node.args) == 1:
            return node.args[0].elts if isinstance(node.args[0], ast.List | ast.Tuple) else []
        return node.args

    def _is_machine_fact(self, sources: Sources) -> bool:
        others = [node for node in sources if not is_number(node)]
        return bool(others) and all(
            isinstance(node, ast.Call) and self.project.flow.names(node.func) & MACHINE_FACTS
            for node in others
        )

    def hard_coded(self, sources: Sources) -> Sources:
        """The expressions to override. `4 if cuda else 0` is one, and hides what it is made of."""
        has_flag = not self.are_fixed(sources)
        found: Sources = {}
        hidden: set[ast.expr | None] = set()
        for node, step in sources.items():
            if not node or not self._is_fixed(node, 0):
                continue
            choice = _choice_around(node)
            if choice is not node and self.is_fixed(choice):
                found[choice] = step
                hidden.update(self.sources_of(choice))
            elif not (has_flag and self._backs_up_a_flag(node)):
                found[node] = step
        return {node: step for node, step in found.items() if node not in hidden}

    def _backs_up_a_flag(self, node: ast.expr) -> bool:
        owner = parent(node)
        if isinstance(owner, ast.BoolOp):
            return True
        if isinstance(owner, ast.arguments):
            return not self._is_relied_on(node, scope_of(owner))
        if isinstance(owner, ast.Call) and last_name(owner.func) in ("get", "pop", "getattr"):
            return not self.is_fixed(owner)
        tests = list(conditions(node))
        if any(_PLATFORM.search(ast.unparse(test)) for test in tests):
            return False
        # `0 if debug else args.workers`, and `if args.workers is None: args.workers = 4`.
        names = {dotted(each) for test in tests for each in ast.walk(test)} - {None}
        return bool(tests) and (is_zero(node) or not names.isdisjoint(_rivals(node)))

    def _is_relied_on(self, default: ast.expr, function: Scope) -> bool:
        """False if every caller passes the count, or `**options` that may hold it."""
        parameter = next(p for p, each in defaults(function.definition).items() if each is default)
        positional = positional_parameters(function.definition)
        calls = list(self.project.calls.invocations(function, None))
        for invocation, bound in calls:
            position = positional.index(parameter) - bound if parameter in positional else None
            if not self.project.calls.argument(invocation, Slot(position, parameter.arg)).flow:
                return True
        return not calls

    def depends_on(self, node: ast.expr, counts: Sources) -> bool:
        """Whether some part of an expression holds one of these counts."""
        parts = (
            n for n in ast.walk(node) if isinstance(n, ast.Name | ast.Attribute | ast.Subscript)
        )
        return any(source in counts for part in parts for source in self.sources_of(part) if source)


def _choice_around(node: ast.expr) -> ast.expr:
    owner = parent(node)
    if isinstance(owner, ast.BoolOp) or (isinstance(owner, ast.IfExp) and owner.test is not node):
        return _choice_around(owner)
    return node


def _rivals(node: ast.expr) -> set[str | None]:
    """The variable that a literal is assigned to, or the other branch of its conditional."""
    owner = parent(node)
    if isinstance(owner, ast.IfExp):
        return {dotted(owner.body), dotted(owner.orelse)}
    return set(map(dotted, owner.targets)) if isinstance(owner, ast.Assign) else set()


def _is_command_default(node: ast.expr) -> bool:
    owner = parent(node)
    return isinstance(owner, ast.arguments) and bool(
        scope_of(owner).decorators & _COMMAND_DECORATORS
    )
