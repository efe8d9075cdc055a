"""How one load gets its object back from a state_dict, or why it can't."""

import ast
import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from fixit_pickle.analysis.flow.values import Made, origin
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    COMPREHENSIONS,
    ancestors,
    assigned_expression,
    brief,
    contains,
    dotted,
    last_name,
    method_call_on,
    parent,
    start,
    statement_of,
)
from fixit_pickle.analysis.syntax.scopes import module_of, scope_of
from fixit_pickle.editing.text import stands_alone

from .chance import is_seeded
from .devices import must_move
from .fidelity import require_faithful, require_quiet
from .groups import Read
from .modes import mode_to_set
from .objects import Core, Decline, class_name, cores_of, role_of, where
from .recipes import Recipe, constructions
from .reuse import earlier_stores, existing, is_shared
from .saves import Entry
from .transplant import Code, Transplant

SAVED = "__saved__"
"""Stands for the state_dict in generated lines."""


@dataclass(eq=False)
class Restoration:
    read: Read
    # The read, with any `.module` that follows it.
    node: ast.expr
    # The variable that it is assigned to; None if a helper function builds the object.
    target: ast.expr | None
    name: str
    build: Code
    load: Code
    # The run-time arguments that must be the same as when the file was written.
    sizes: list[str] = field(default_factory=list)
    is_rebuilt: bool = True
    # `node` is the load, `target` its variable, and `name` the entry of that dict.
    is_in_checkpoint: bool = False

    @property
    def is_unpacked(self) -> bool:
        """Whether its statement assigns other variables too."""
        return bool(self.target and isinstance(parent(self.target), ast.Tuple | ast.List))

    @property
    def peeled(self) -> str:
        return ast.unparse(self.node)[len(ast.unparse(self.read.node)) :]


def target_of(node: ast.expr) -> ast.expr | None:
    """The variable of `model = node`, or of `model = node.to(device)`."""
    statement = statement_of(node)
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return node if dotted(node) else None
    if isinstance(statement, ast.AnnAssign):
        target: ast.expr = statement.target
    elif isinstance(statement, ast.Assign) and len(statement.targets) == 1:
        target = statement.targets[0]
    else:
        return None
    if isinstance(target, ast.Tuple):
        target = next((each for each in target.elts if assigned_expression(each) is node), target)
        return target if dotted(target) else None
    while node is not statement.value:
        owner = parent(node)
        if (method := method_call_on(node)) and method[0] in _GIVE_ITSELF:
            node = method[1]
        elif isinstance(owner, ast.Call) and owner.args[:1] == [node] and _wraps(owner):
            node = owner
        else:
            return None
    return target if dotted(target) and not scope_of(target).is_class else None


_GIVE_ITSELF = facts.MODES | facts.MOVES | facts.CASTS | {"requires_grad_"}


def _wraps(call: ast.Call) -> bool:
    return last_name(call.func) in {"DDP", *(n.rpartition(".")[2] for n in facts.MODEL_WRAPPERS)}


def unwrapping(text: str, prefixes: set[tuple[str, ...]]) -> str:
    """Code for the model inside the wrappers that an expression may have."""
    longest = max(sorted(prefixes), key=len)
    if len(prefixes) == 1:
        return ".".join([text, *longest])
    for name in dict.fromkeys([*longest, *(n for each in sorted(prefixes) for n in each)]):
        text = f'getattr({text}, "{name}", {text})'
    return text


class Restorer:
    def __init__(
        self,
        project: Project,
        read: Read,
        find_recipes: Callable[[list[Entry]], list[Recipe]],
        earlier: list[Restoration],
        together: list[Read],
    ) -> None:
        """`together` are the reads of the same load; `earlier`, those that are worked out."""
        self.project, self.read, self.find_recipes = project, read, find_recipes
        self.recipes = find_recipes(read.entries)
        self.earlier, self.together = earlier, together
        self.role = read.role
        self.built = [core for entry in read.entries for core in entry.built]
        self.prefixes = {core.prefix for core in self.built}
        self.node, self.wrappers = read.node, self.built[0].wrappers
        if read.usage.is_wrapper_tested and self.prefixes <= {(), ("module",)}:
            # The code takes a wrapper off if there is one.
            self.wrappers, self.prefixes = (), {()}
        while self.wrappers and len(self.prefixes) == 1:
            owner = parent(self.node)
            if not isinstance(owner, ast.Attribute) or (owner.attr,) != min(self.prefixes)[:1]:
                break
            self.node, self.wrappers = owner, self.wrappers[1:]
            self.prefixes = {min(self.prefixes)[1:]}
        has_own_lines = stands_alone(module_of(self.node).source, statement_of(self.node))
        self.target = target_of(self.node) if has_own_lines else None

    def restoration(self) -> Restoration:
        refusals = []
        for way in (self._by_reuse, self._by_helper, self._in_place_of_the_load):
            for recipe in self.recipes:
                try:
                    if found := way(recipe):
                        return found
                except Decline as refusal:
                    refusals.append((way == self._by_reuse, refusal))
        if not refusals:
            raise Decline(
                f"the {self.role.value} at {where(self.node)} needs a variable of its own"
            )
        raise next((refusal for is_reuse, refusal in refusals if is_reuse), refusals[-1][1])

    def needs_only_weights(self, recipe: Recipe) -> bool:
        """Whether a bare constructor and load_state_dict would bring all of it back."""
        require_faithful(self.project, recipe, self.read, is_reused=False)
        return not (
            recipe.chain
            or recipe.setup
            or self.wrappers
            or mode_to_set(self.project, recipe, self.read, None)
        )

    def _by_reuse(self, recipe: Recipe) -> Restoration | None:
        project, target = self.project, self.target
        stores = earlier_stores(project, target) if target else []
        found = existing(project, stores)
        if not target or not found:
            return None
        there = recipe if self._are_the_same(found) else self._twin(recipe, found)
        if not there:
            return None
        if self.role is not Role.MODEL and any(each.is_rebuilt for each in self._held(recipe)):
            return None
        if any(_mentions(other, target) for other in self._later_arguments()):
            return None
        replaced = filter(None, (target_of(each.node) for each in self.together))
        is_copied = is_shared(project, target, stores, list(replaced))
        calls = {last_name(call.func) for call in recipe.workings.calls}
        if is_copied and (self.role is not Role.MODEL or calls & facts.NOT_COPYABLE):
            return None
        sizes = require_faithful(self.project, recipe, self.read, is_reused=there is recipe)
        name, spelling = ast.unparse(target), Transplant(project, self.node, in_helper=False)
        prefixes, build = {core.prefix for core in found}, []
        if prefixes != self.prefixes and prefixes != {()}:
            build.append(f"{name} = {unwrapping(name, prefixes)}")
        if is_copied:
            build.append(f"{name} = {spelling.library('copy')}.deepcopy({name})")
        is_as_saved = prefixes == self.prefixes
        load = self._loading(recipe, name, spelling, there, prefixes if is_as_saved else None)
        code = Code(build, spelling.imports), Code(load, spelling.imports)
        return Restoration(self.read, self.node, target, name, *code, sizes, is_copied)

    def _later_arguments(self) -> list[ast.expr]:
        """What the rest of the statement reads, once the target has been overwritten."""
        value = getattr(statement_of(self.node), "value", self.node)
        if self.node is self.target:
            return []
        return [
            n for n in ast.walk(value) if isinstance(n, ast.expr) and not contains(self.node, n)
        ]

    def _are_the_same(self, found: list[Core]) -> bool:
        def origins(cores: list[Core]) -> set[ast.expr]:
            return {made.node for core in cores for made in constructions(self.project, core.value)}

        if any(role_of(self.project, core.value) is not self.role for core in found):
            return False
        values = {core.value for core in self.built}
        if all(core.value in values for core in found):
            return True
        # One factory may build several objects, from different arguments.
        functions = {scope_of(node).function for node in origins(found)}
        is_single = all(not f or len(self.project.callers.of(f)) <= 1 for f in functions)
        return origins(found) == origins(self.built) and is_single

    def _twin(self, recipe: Recipe, found: list[Core]) -> Recipe | None:
        """Another model that is built in the very same way, and that nothing has changed."""
        if any(role_of(self.project, core.value) is not Role.MODEL for core in found):
            return None
        if not all(constructions(self.project, core.value) for core in found):
            return None
        for other in self.find_recipes([replace(self.read.entries[0], built=found, loaded=[])]):
            pair = recipe, other
            if any(
                each.changes or each.chain or each.setup or each.workings.inputs for each in pair
            ):
                continue
            spelling = Transplant(self.project, self.node, in_helper=False)
            with contextlib.suppress(Decline):
                if len({spelling.text(each.call, each.frame) for each in pair}) == 1:
                    return other
        return None

    def _by_helper(self, recipe: Recipe) -> Restoration | None:
        is_unpacked = isinstance(getattr(self.node, "ctx", None), ast.Store)
        has_company = any(each.role is not Role.MODEL for each in self.together)
        if is_unpacked or (has_company and self.target):
            return None
        if self.role is not Role.MODEL:
            return None
        name = re.sub(
            r"(?<=[a-z0-9])(?=[A-Z])", "_", class_name(self.built[0].value).lstrip("_")
        ).lower()
        return self._rebuilt(recipe, None, "model", name)

    def _in_place_of_the_load(self, recipe: Recipe) -> Restoration | None:
        if not self.target or any(isinstance(a, COMPREHENSIONS) for a in ancestors(self.node)):
            return None
        if any(_mentions(other, self.target) for other in self._later_arguments()):
            return None
        name = ast.unparse(self.target)
        return self._rebuilt(recipe, self.target, name, name)

    def _rebuilt(
        self, recipe: Recipe, target: ast.expr | None, variable: str, name: str
    ) -> Restoration:
        project = self.project
        sizes = require_faithful(self.project, recipe, self.read, is_reused=False)
        spelling = Transplant(project, self.node, in_helper=target is None)

        def rename(node: ast.expr) -> str | None:
            if recipe.variable and dotted(node) == dotted(recipe.variable):
                if any(contains(each, node) for each in recipe.setup):
                    return variable
            return self._restored_name(node)

        spelling.rename, spelling.regions = rename, recipe.setup
        build = [f"{variable} = {spelling.text(recipe.call, recipe.frame)}"]
        for link in recipe.chain:
            given = (spelling.text(each, recipe.frame) for each in (*link.args, *link.keywords))
            build.append(f"{variable}.{last_name(link.func)}({', '.join(given)})")
        build += [line for s in recipe.setup for line in spelling.text(s, recipe.frame).split("\n")]
        require_quiet(project, recipe, self.node)
        if self.role is Role.MODEL and is_seeded(project):
            guard = f"with {spelling.library('torch')}.random.fork_rng(devices=[]):"
            build = [f"{guard}  # keep the seeded sequence", *(f"    {line}" for line in build)]
        load = self._loading(recipe, variable, spelling, None, None)
        code = Code(build, spelling.imports), Code(load, spelling.imports)
        return Restoration(self.read, self.node, target, name, *code, sizes)

    def _held(self, recipe: Recipe) -> list[Restoration]:
        """The restored objects that an optimizer or a scheduler is built on."""
        return [
            self._restoration_of(node)
            for call in recipe.workings.outer_calls
            for node in ast.walk(call)
            if isinstance(node, ast.expr) and is_held(self.project, self.role, node)
        ]

    def _restoration_of(self, node: ast.expr) -> Restoration:
        wanted = {origin(core.value) for core in cores_of(self.project, node)}
        found = [
            each
            for each in self.earlier
            if each.target
            and wanted & {origin(core.value) for e in each.read.entries for core in e.built}
        ]
        if len(found) != 1:
            raise Decline(
                f"the {self.role.value} that is loaded at {where(self.node)} holds a copy of "
                f"`{brief(node)}` of its own, and a state_dict would connect it to the real one",
                node,
            )
        if not self._follows(found[0]):
            other = found[0].node
            raise Decline(f"`{brief(node)}` must be restored before {where(self.node)}", other)
        return found[0]

    def _follows(self, other: Restoration) -> bool:
        is_near = scope_of(other.node) is scope_of(self.node)
        return is_near and _surely_precedes(other.node, self.node)

    def _mode(self, recipe: Recipe, reused: Recipe | None) -> str | None:
        return mode_to_set(self.project, recipe, self.read, reused)

    def _restored_name(self, node: ast.expr) -> str | None:
        if not is_held(self.project, self.role, node):
            return None
        other = self._restoration_of(node)
        is_wrapped = any(core.wrappers for core in cores_of(self.project, node)) or any(
            prefix for entry in other.read.entries for prefix in entry.prefixes
        )
        if is_wrapped and last_name(parent(node)) != "parameters":
            raise Decline(f"`{brief(parent(node))}` ({where(node)}) depends on the model's wrapper")
        return other.name

    def _loading(
        self,
        recipe: Recipe,
        name: str,
        spelling: Transplant,
        reused: Recipe | None,
        wrapped: set[tuple[str, ...]] | None,
    ) -> list[str]:
        lines = [f"{unwrapping(name, wrapped or {()})}.load_state_dict({SAVED})"]
        if self.role is not Role.MODEL:
            return lines
        is_alone = all(each.role is Role.MODEL for each in self.together)
        if must_move(self.project, recipe, reused, self.read, self.node, is_alone):
            lines.append(f"{name}.to(next(iter({SAVED}.values())).device)")
        if wrapped is None:
            wrappers = self.wrappers[::-1] if len(self.prefixes) == 1 else ()
            if len(self.prefixes) > 1 and not self._is_only_run():
                raise Decline("it is saved with or without a wrapper, as chosen at run time")
            lines += [f"{name} = {self._wrapping(w, name, spelling)}" for w in wrappers]
        if mode := self._mode(recipe, reused):
            lines.append(f"{name}.{mode}()  # the mode that it was saved in")
        return lines

    def _is_only_run(self) -> bool:
        """Code that takes either form, and only predicts, gets the same from the bare model."""
        usage = self.read.usage
        wrappers = {wrapper.name for core in self.built for wrapper in core.wrappers}
        return (
            () in self.prefixes
            and wrappers <= facts.REWRAPPABLE
            and usage.is_complete
            and not usage.unclear
            and usage.members.keys() <= facts.MOVES | facts.CASTS | {"eval", "forward"}
        )

    def _wrapping(self, wrapper: Made, name: str, spelling: Transplant) -> str:
        invocation = wrapper.invocation
        call = invocation.node
        assert isinstance(call, ast.Call)
        if wrapper.name not in facts.REWRAPPABLE or not call.args:
            what = f"`{brief(call.func)}` ({where(call)})"
            raise Decline(
                f"it is saved inside {what}, which can't be set up again at the load", call
            )
        rest = (spelling.text(each, invocation.frame) for each in (*call.args[1:], *call.keywords))
        return f"{spelling.text(call.func, invocation.frame)}({', '.join([name, *rest])})"


def is_held(project: Project, role: Role, node: ast.expr) -> bool:
    """Whether an expression is the model of an optimizer, or the optimizer of a scheduler."""
    held = {Role.OPTIMIZER: Role.MODEL, Role.SCHEDULER: Role.OPTIMIZER}.get(role)
    if not held or not dotted(node) or not isinstance(getattr(node, "ctx", None), ast.Load):
        return False

    def has_role(each: ast.expr) -> bool:
        return any(role_of(project, core.value) is held for core in cores_of(project, each))

    inner = node
    while isinstance(inner, ast.Attribute):
        inner = inner.value
        if has_role(inner):
            return False
    return has_role(node)


def _mentions(node: ast.expr, target: ast.expr) -> bool:
    return dotted(node) == dotted(target)


def _surely_precedes(first: ast.expr, second: ast.expr) -> bool:
    """Whether the second can't run unless the first has."""
    return start(first) < start(second) and contains(parent(statement_of(first)), second)
