"""Move a definition to module level, and leave a reference to it behind."""

import ast

from fixit_pickle.analysis.syntax.layout import (
    neighbour,
    stands_alone,
    trailing_comment,
)
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    IMPORTS,
    block_of,
    bound_name,
    call_taking,
    class_around,
    contains,
    evaluated_nodes,
    import_statement,
    last_name,
    parent,
    positional_parameters,
    start,
    top_statement,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import Scope, owner_of, scope_of
from fixit_pickle.editing.editor import Editor, FileEditor
from fixit_pickle.editing.edits import Overlap
from fixit_pickle.editing.snippets import Snippet
from fixit_pickle.engine.rule import Unsafe

from ..carrying.edit import hand_over
from .decide import Hoist, header_reads
from .definition import Definition
from .naming import names_for_definition, names_for_lambda
from .obstacles import is_loaded_anyway


def rewrite(hoist: Hoist, editor: Editor) -> None:
    file = editor.file(hoist.scope.module)
    if not file.first_time(hoist.scope):
        return
    group = [hoist]
    for member in group:
        for companion in member.companions:
            if not any(companion is each for each in group):
                if not file.first_time(companion.scope):
                    raise Overlap
                group.append(companion)
    _Move(file, sorted(group, key=lambda each: start(each.scope.node))).run()
    for member in group:
        hand_over(member.handover, editor)
        for test in member.assertions:
            if (other := editor.file(test)).first_time(test):
                other.replace(test, f"callable({other.text(test.args[0])})")
        for name, statement in member.presets.items():
            if file.first_time((name, statement)):
                file.insert_before(statement, f"{name} = None")


class _Move:
    def __init__(self, file: FileEditor, group: list[Hoist]) -> None:
        self.file = file
        self.group = group
        self.names = {
            each.scope: self._name(each) for each in group if each.scope.name.isidentifier()
        }

    def run(self) -> None:
        for hoist in self.group:
            node = hoist.scope.node
            definition = Definition(hoist, self._renames(hoist))
            if isinstance(node, ast.Lambda):
                self._move_lambda(hoist, node, definition)
            else:
                assert isinstance(node, DEFINITIONS)
                self._move_statement(hoist, node, definition)

    def _name(self, hoist: Hoist) -> str:
        scope, module = hoist.scope, self.file.module
        owners = [each for each in module.index.scopes if scope.name in each.bindings]
        is_unique = _is_only_binding(scope) and len(owners) == 1
        is_unique &= all(owner_of(read) for read in module.index.names.get(scope.name, ()))
        is_private = scope.name.startswith("__")
        if is_unique and not (hoist.needs_partial or hoist.is_exported or is_private):
            return scope.name
        return self.file.free_name(*names_for_definition(scope))

    def _renames(self, hoist: Hoist) -> dict[str, str]:
        renames = {
            each.scope.name: self.names[each.scope]
            for each in hoist.companions
            if not each.needs_partial
        }
        if hoist.is_recursive and (hoist.scope.is_class or not hoist.needs_partial):
            renames[hoist.scope.name] = self.names[hoist.scope]
        if hoist.scope.is_function and hoist.scope.definition.args.kwarg:
            # A caller's keyword of the same name must still land in **kwargs.
            renames |= {
                name: self.file.free_name(f"_{name.lstrip('_')}") for name in hoist.captures
            }
        return renames

    def _reference(self, hoist: Hoist, name: str) -> str:
        if not hoist.needs_partial:
            return name
        if hoist.is_disguised or hoist.is_shared:
            helper = "_Closure" if hoist.is_disguised else "_SharedPartial"
            partial = self.file.snippet(Snippet(__package__, "sharing", helper), hoist.scope.node)
        else:
            partial = self.file.import_name("functools", "partial", hoist.scope.node)
        pinned = [f"{p.arg}={self.file.text(default)}" for p, default in hoist.pinned.items()]
        attributes = [ast.unparse(reads[0]) for reads in hoist.attributes.values()]
        return f"{partial}({', '.join([name, *hoist.captures, *attributes, *pinned])})"

    def _preamble(self, hoist: Hoist, definition: Definition) -> list[str]:
        module = self.file.module
        needed = []
        for alias in hoist.imports:
            same = module.scope.bindings.get(bound_name(alias), [])
            visible = [b for b in same if not under_main_guard(b)]
            code = import_statement(alias)
            if not visible or any(
                not isinstance(b, ast.alias) or import_statement(b) != code for b in visible
            ):
                name, scope = bound_name(alias), hoist.scope
                in_header = any(read.id == name for read in header_reads(scope))
                if in_header or (scope.is_class and not visible and is_loaded_anyway(alias, scope)):
                    self._import_at_top(alias, scope, bool(visible))
                elif scope.is_function:
                    needed.append(code)
                else:
                    for method in scope.children:
                        if any(read.id == name for read in method.free_reads()):
                            definition.prepend(method.node, code)
        return needed

    def _import_at_top(self, alias: ast.alias, cls: Scope, is_taken: bool) -> None:
        statement, module = parent(alias), self.file.module
        if is_taken or not is_loaded_anyway(alias, cls):
            raise Unsafe(f"move the import on line {alias.lineno} to the top of the file first")
        self.file.add_import(import_statement(alias), cls.node)
        owner = scope_of(alias)
        reads = [n for n in module.index.names[bound_name(alias)] if owner_of(n) is owner]
        if (
            isinstance(statement, IMPORTS)
            and len(statement.names) == 1
            and self._can_remove(statement)
        ):
            if all(contains(cls.node, read) for read in reads) and not trailing_comment(statement):
                self.file.remove(statement)

    def _move_lambda(self, hoist: Hoist, node: ast.Lambda, definition: Definition) -> None:
        file, statement = self.file, parent(node)
        preamble = self._preamble(hoist, definition)
        if name := _global_named_by(hoist):
            assert isinstance(statement, ast.Assign)
            if stands_alone(statement) and statement.end_lineno == node.end_lineno:
                code = definition.code(name, preamble, trailing_comment(statement))
                return self._replace_with_def(statement, code + self._old_name(hoist, name))
        # Equal lambdas share one function.
        key = definition.code("_", preamble) + self._old_name(hoist, "_")
        name = file.shared_name(key, *names_for_lambda(hoist.scope))
        code = definition.code(name, preamble) + self._old_name(hoist, name)
        file.define(code, self._anchor(hoist))
        return file.replace(node, self._reference(hoist, name))

    def _old_name(self, hoist: Hoist, name: str) -> str:
        """Keep a __name__ that the program reads. Pickle goes by __qualname__."""
        if name == hoist.scope.name or not hoist.is_name_read:
            return ""
        return f"\n\n\n{name}.__name__ = {self.file.style.string(hoist.scope.name)}"

    def _replace_with_def(self, statement: ast.Assign, code: str) -> None:
        self.file.space(statement, 2)
        self.file.remove(statement)
        self.file.insert_after(statement, code)
        if (following := neighbour(statement, 1)) and stands_alone(following):
            self.file.space(following, 2)

    def _move_statement(
        self,
        hoist: Hoist,
        node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef,
        definition: Definition,
    ) -> None:
        file, name = self.file, self.names[hoist.scope]
        preamble = self._preamble(hoist, definition)
        if hoist.is_recursive and hoist.needs_partial and hoist.scope.is_function:
            if hoist.pinned:
                raise Unsafe("it is recursive, and has a default that is computed in place")
            partial = file.import_name("functools", "partial", node)
            preamble.append(f"{node.name} = {partial}({', '.join([name, *definition.leading])})")
        for partner in (each.scope for each in hoist.companions if each.needs_partial):
            partial = file.import_name("functools", "partial", node)
            bound = ", ".join([self.names[partner], *definition.leading])
            preamble.append(f"{partner.name} = {partial}({bound})")
        code = definition.code(name, preamble) + self._old_name(hoist, name)
        file.define(code, self._anchor(hoist))
        file.remove(node, with_comments=True)
        if hoist.needs_partial or not _is_only_binding(hoist.scope) or not self._can_remove(node):
            left = f"{node.name} = {self._reference(hoist, name)}" if name != node.name else "pass"
            if hoist.needs_partial and hoist.bound_after:
                file.insert_after(hoist.bound_after, left)
            else:
                file.insert_before(node, left)
            return
        for read in hoist.reads if name != node.name else ():
            if not any(contains(each.scope.node, read) for each in self.group):
                file.rename(read, name)

    def _can_remove(self, statement: ast.stmt) -> bool:
        """Whether its block keeps a statement that no fix removes."""
        others = (each for each in block_of(statement) if each is not statement)
        return any(not isinstance(each, (*DEFINITIONS, *IMPORTS)) for each in others)

    def _anchor(self, hoist: Hoist) -> ast.stmt:
        """The statement to go above: the enclosing one, unless a base class is defined after it."""
        node, body = hoist.scope.node, self.file.module.source.tree.body
        first = last = body.index(top_statement(node))
        moving = {n for each in self.group for n in ast.walk(each.scope.node)}
        pinned = {n for default in hoist.pinned.values() for n in ast.walk(default)}
        for read in evaluated_nodes(node):
            if not isinstance(read, ast.Name) or read in pinned or not (owner := owner_of(read)):
                continue
            bindings = [b for b in owner.bindings[read.id] if b not in moving]
            if all(b in hoist.imports for b in bindings):
                if owner.outer or all(map(under_main_guard, bindings)):
                    continue
            if owner in hoist.scope.walk():
                continue
            if bindings and (owner.outer or any(scope_of(b).function for b in bindings)):
                raise Unsafe(f"its header uses the local name `{read.id}`; move it by hand")
            if bindings and min(body.index(top_statement(b)) for b in bindings) >= first:
                last = max(last, 1 + max(body.index(top_statement(b)) for b in bindings))
        between = body[first:last]
        if last == len(body) or any(not isinstance(s, DEFINITIONS) for s in between):
            raise Unsafe("its header uses a name that is defined further down; move it by hand")
        return body[last]


def _is_only_binding(scope: Scope) -> bool:
    owner = scope_of(scope.node).owner_of(scope.name)
    # Code that looks it up by a string needs the old name in the old place.
    lookups = ("locals", "eval") if scope.is_local else ("globals", "eval")
    calls = (call for call in scope_of(scope.node).calls if last_name(call.func) in lookups)
    if any(call.args or not call_taking(call) for call in calls):
        return False
    return owner is scope_of(scope.node) and len(owner.bindings[scope.name]) == 1


def _global_named_by(hoist: Hoist) -> str | None:
    """The `f` of a top-level `f = lambda ...`, which can simply become a def."""
    statement = parent(hoist.scope.node)
    if isinstance(statement, ast.Assign) and isinstance(parent(statement), ast.Module):
        target, *others = statement.targets
        if isinstance(target, ast.Name) and not others and not hoist.needs_partial:
            return target.id if len(hoist.scope.module.scope.bindings[target.id]) == 1 else None
    return None


def unmangle(cls: Scope, method: Scope, editor: Editor) -> None:
    file, name = editor.file(method.module), method.name
    members = method.module.index.attributes.get(name, ())
    for node in (method.node, *(each for each in members if class_around(each) is cls.node)):
        file.rename(node, name[1:])


def add_wraps(wrapper: Scope, editor: Editor) -> None:
    node, file = wrapper.node, editor.file(wrapper.module)
    assert isinstance(node, ast.FunctionDef) and wrapper.outer
    wrapped = positional_parameters(wrapper.outer.definition)[0].arg
    file.decorate(node, f"{file.import_name('functools', 'wraps', node)}({wrapped})")
