"""Spell the code that built an object so that it means the same at a load."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fixit_pickle.analysis.flow.values import External, Frame
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    brief,
    parent,
    root_name,
    statement_of,
    top_statement,
)
from fixit_pickle.analysis.syntax.reaching import bindings_of, reaching
from fixit_pickle.analysis.syntax.scopes import BUILTINS, module_of, owner_of, scope_of
from fixit_pickle.editing.editor import FileEditor

from .importing import Import, import_of, spelling_in
from .objects import Decline, cores_of, role_of, where
from .workings import (
    Workings,
    defining_binding,
    is_local_to,
    is_member_of_code,
    meaning_of,
    names_code,
)

_PLACEHOLDER = re.compile(r"__imported_(\d+)__")
_MAX_DEPTH = 12

Rename = Callable[[ast.expr], str | None]


class Code(NamedTuple):
    """Lines in which the things that need an import are still placeholders."""

    lines: list[str]
    imports: list[Import]

    def spelt(self, file: FileEditor, at: ast.AST, for_helper: bool) -> list[str]:
        names = [each.spelt(file, at, for_helper) for each in self.imports]
        local = dict.fromkeys(each.statement for each in self.imports if each.is_local)
        return [
            *local,
            *(_PLACEHOLDER.sub(lambda m: names[int(m[1])], line) for line in self.lines),
        ]


class Transplant:
    def __init__(self, project: Project, place: ast.AST, in_helper: bool) -> None:
        """With `in_helper`, the code goes into a new function above the place."""
        self.project, self.place, self.in_helper = project, place, in_helper
        self.module = module_of(place)
        self.scope = self.module.scope if in_helper else scope_of(place)
        self.imports: list[Import] = []
        self.rename: Rename = lambda _: None
        self.regions: Sequence[ast.AST] = ()
        self._inlined: set[ast.expr] = set()

    def library(self, dotted: str) -> str:
        module, _, name = dotted.rpartition(".")
        if not module:
            return self._placeholder(Import(name, None))
        # `import torch` doesn't reach every submodule.
        top = module.partition(".")[0]
        is_local = module not in facts.ALWAYS_IMPORTED and top in self.module.scope.bindings
        return self._placeholder(Import(module, name, is_local and not self.module.mentions(name)))

    def _placeholder(self, wanted: Import) -> str:
        if wanted not in self.imports:
            self.imports.append(wanted)
        return f"__imported_{self.imports.index(wanted)}__"

    def text(self, node: ast.AST, frame: Frame | None) -> str:
        return ast.unparse(ast.fix_missing_locations(self._copy(node, frame, 0)))

    def _copy(self, node: Any, frame: Frame | None, depth: int) -> Any:
        if isinstance(node, list):
            return [self._copy(each, frame, depth) for each in node]
        if not isinstance(node, ast.AST):
            return node
        if isinstance(node, ast.Name | ast.Attribute):
            if name := self.rename(node):
                return ast.Name(name)
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                self._require_unused(node)
            elif not isinstance(node.ctx, ast.Load):
                self._require_own_object(node)
            elif not is_local_to(node, self.regions) and self._is_reference(node):
                return self._reference(node, frame, depth)
        fields = {name: self._copy(value, frame, depth) for name, value in ast.iter_fields(node)}
        return type(node)(**fields)

    def _is_reference(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return True
        # A library's name is imported at its root, and keeps the rest of its spelling.
        is_library = any(isinstance(value, External) for value in self.project.flow.values(node))
        root = root_name(node)
        is_own = bool(root) and not self.project.flow.names(root or node)
        return is_member_of_code(self.project, node) and (is_own or not is_library)

    def _require_unused(self, target: ast.Name) -> None:
        owner = owner_of(target)
        if self.in_helper or not owner or (owner.outer and not isinstance(owner.node, DEFINITIONS)):
            return
        if self.scope.owner_of(target.id) not in (None, owner):
            raise Decline(
                f"the code that sets it up ({where(target)}) would overwrite `{target.id}`"
            )

    def _require_own_object(self, store: ast.expr) -> None:
        node = store
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
            if self.rename(node) or is_local_to(node, self.regions):
                return
        raise Decline(
            f"the code that sets it up also sets `{brief(store)}` ({where(store)})", store
        )

    def _reference(self, node: ast.expr, frame: Frame | None, depth: int) -> ast.expr:
        project, root = self.project, root_name(node)
        assert root
        is_object = any(role_of(project, core.value) for core in cores_of(project, node, frame))
        # A layer that is already there may have been trained, or belong to another model.
        if self._is_visible(root) and not is_object and not self._holds_objects(node, frame):
            return ast.parse(ast.unparse(node), mode="eval").body
        binding = defining_binding(project, node)
        if names_code(project, node):
            value = next(iter(project.flow.values(node)))
            if isinstance(value, External) and not value.name.startswith("builtins."):
                return ast.Name(self.library(_as_imported(root) or value.name))
        if binding and not is_object and (spelt := self._imported(binding)):
            return ast.Name(spelt)
        meaning = meaning_of(project, node, frame) if depth < _MAX_DEPTH else None
        if not meaning or not self._may_inline(meaning, is_object):
            raise Decline(
                f"it is built from `{brief(_whole_reference(node))}` ({where(node)}), "
                f"which is unknown at {where(self.place)}",
                node,
            )
        inlined: ast.expr = self._copy(*meaning, depth + 1)
        return inlined

    def _holds_objects(self, node: ast.expr, frame: Frame | None) -> bool:
        """`params`, after `params = model.parameters()`."""
        meaning = meaning_of(self.project, node, frame)
        parts = ast.walk(meaning[0]) if meaning else ()
        return any(isinstance(part, ast.expr) and self.rename(part) for part in parts)

    def _may_inline(self, meaning: tuple[ast.expr, Frame | None], is_object: bool) -> bool:
        if is_object:
            # Spelt twice, one shared layer would become two.
            is_new = meaning[0] not in self._inlined
            self._inlined.add(meaning[0])
            return is_new
        trial = Workings(self.project, lambda node: bool(self.rename(node)), self.regions)
        trial.trace(*meaning)
        names = (name for call in trial.calls for name in self.project.flow.names(call.func))
        if trial.effects or not facts.RANDOM_TENSORS.isdisjoint(names):
            return False
        roots = [
            root_name(each) if not isinstance(each, ast.Call) else None for each in trial.inputs
        ]
        return all(root and self._is_visible(root) for root in roots)

    def _imported(self, binding: ast.AST) -> str | None:
        """How to spell a module-level class, function or constant of the repository."""
        home = module_of(binding)
        if scope_of(binding) is not home.scope or not isinstance(
            parent(statement_of(binding)), ast.Module
        ):
            return None
        spelt = spelling_in(self.project, self.module, binding, self.place)
        if spelt and self.scope.owner_of(spelt.partition(".")[0]) in (self.module.scope, None):
            return spelt
        wanted = import_of(self.project, self.module, binding) if home is not self.module else None
        if not wanted and isinstance(binding, DEFINITIONS):
            raise Decline(
                f"`{binding.name}` is defined in {home.path}, which {self.module.path} can't "
                "import without running it",
                binding,
            )
        return self._placeholder(wanted) if wanted else None

    def _is_visible(self, name: ast.Name) -> bool:
        """Whether the name means the very same at the place."""
        owner = owner_of(name)
        if owner is not self.scope.owner_of(name.id):
            return False
        if not owner:
            return name.id in BUILTINS or module_of(name) is self.module
        bindings = bindings_of(name)
        if self.in_helper or owner.function is not scope_of(self.place).function:
            if len(owner.bindings[name.id]) > 1 and not all(
                isinstance(b, ast.alias) for b in bindings
            ):
                return False
            statement = statement_of(bindings[0])
            is_early = statement.lineno < top_statement(self.place).lineno
            is_plain = isinstance(parent(statement), ast.Module) or isinstance(
                bindings[0], ast.alias
            )
            is_shared = scope_of(name).function and scope_of(self.place).function
            is_definition = isinstance(bindings[0], DEFINITIONS)
            return bool(
                owner.outer
                or (is_plain and (is_early or is_definition))
                or (is_shared and not self.in_helper)
            )
        own = [b for b in owner.bindings[name.id] if not isinstance(b, ast.arg)]
        found = reaching(own, self.place, owner)
        entering = [b for b in owner.bindings[name.id] if isinstance(b, ast.arg)]
        if found.from_entry and not entering:
            return False
        return {*found.stores, *(entering if found.from_entry else ())} == set(bindings)


def _as_imported(name: ast.Name) -> str | None:
    """The dotted name that an import gave it, which older versions of the library also know."""
    match bindings_of(name):
        case [ast.alias() as alias]:
            statement = parent(alias)
            if isinstance(statement, ast.ImportFrom):
                return None if statement.level else f"{statement.module}.{alias.name}"
            return alias.name if alias.asname else alias.name.partition(".")[0]
    return None


def _whole_reference(node: ast.expr) -> ast.expr:
    while isinstance(owner := parent(node), ast.Attribute):
        node = owner
    return node
