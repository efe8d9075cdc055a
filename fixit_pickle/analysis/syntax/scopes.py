"""Scopes and their bindings, built in one pass over a module."""

from __future__ import annotations

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, cast

from ...source.file import SourceFile
from .nodes import (
    COMPREHENSIONS,
    FunctionNode,
    ancestors,
    block_of,
    bound_name,
    class_around,
    end,
    last_name,
    parameters,
    parent,
    positional_parameters,
    start,
    statement_of,
)

BUILTINS = frozenset(dir(builtins)) | {"__file__", "__path__", "__class__", "__builtins__"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_STAR_IMPORT = re.compile(r"import\s*\*")
WORD = re.compile(r"\w+")
_WORD_BREAKS = bytes(c if chr(c).isalnum() or c in b"_." or c > 127 else 32 for c in range(256))


class Scope:
    """A module, class, function, lambda or comprehension."""

    def __init__(self, node: ast.AST, outer: Scope | None, module: Module) -> None:
        self.node = node
        self.outer = outer
        self.module = module
        self.is_class = isinstance(node, ast.ClassDef)
        self.is_function = isinstance(node, _FUNCTIONS)
        self.name: str = getattr(node, "name", "<lambda>" if self.is_function else "")
        # The function whose call runs this scope's code; None if an import runs it.
        self.function: Scope | None = self if self.is_function else outer and outer.function
        # The class of which this is a method.
        is_member = self.is_function and outer and outer.is_class and _is_member(node)
        self.owner_class = outer if is_member else None
        self.is_local = bool(outer and outer.function)
        # A binding is the node that binds: a Name, arg, alias, def, class or except clause.
        self.bindings: dict[str, list[ast.AST]] = {}
        self.declared: dict[str, ast.Global | ast.Nonlocal] = {}
        self.reads: list[ast.Name] = []
        self.calls: list[ast.Call] = []
        self.attributes: list[ast.Attribute] = []
        # What its `with` statements enter.
        self.entered: list[ast.expr] = []
        self.attribute_stores: list[ast.Attribute] = []
        self.returns: list[ast.Return] = []
        self.yields: list[ast.Yield | ast.YieldFrom] = []
        self.children: list[Scope] = []

    def __repr__(self) -> str:
        return f"<{self.module.path}:{self.name}>"

    @property
    def definition(self) -> FunctionNode:
        return self.node  # type: ignore[return-value]

    @cached_property
    def decorators(self) -> frozenset[str]:
        nodes = getattr(self.node, "decorator_list", [])
        return frozenset(last_name(n.func if isinstance(n, ast.Call) else n) for n in nodes)

    @cached_property
    def is_property(self) -> bool:
        return any(name.lower().endswith("property") for name in self.decorators)

    @cached_property
    def receiver_parameter(self) -> ast.arg | None:
        """A method's `self` or `cls`."""
        if not self.owner_class or "staticmethod" in self.decorators:
            return None
        return next(iter(positional_parameters(self.definition)), None)

    @cached_property
    def attribute_names(self) -> tuple[str, ...]:
        """Those that its code spells, nested scopes included, but not the `log` of `np.log`."""
        signature = getattr(self.node, "args", None)
        given = [*signature.defaults, *filter(None, signature.kw_defaults)] if signature else []
        nodes = [n for each in given for n in ast.walk(each) if isinstance(n, ast.Attribute)]
        nodes += (node for scope in self.walk() for node in scope.attributes)
        names = [n.attr for n in nodes if not _is_plainly_imported(n.value)]
        items = (each for scope in self.walk() for each in scope.entered)
        if any(last_name(getattr(each, "func", each)) not in ("open", "no_grad") for each in items):
            names += ("__enter__", "__exit__")
        return tuple(dict.fromkeys(names))

    @cached_property
    def global_reads(self) -> list[tuple[ast.Name, Scope | None]]:
        """Its own reads of globals, imports and unbound names, each with the name's owner."""
        owners = {name: self.owner_of(name) for name in {read.id for read in self.reads}}
        return [
            (read, owner)
            for read in self.reads
            for owner in [owner_of(read) if self.is_class else owners[read.id]]
            if not owner or not owner.outer or type(owner.bindings[read.id][0]) is ast.alias
        ]

    def owner_of(self, name: str) -> Scope | None:
        """The scope whose variable `name` means here; None for a builtin or an unbound name."""
        scope: Scope | None = self
        while scope:
            if scope.declared and isinstance(scope.declared.get(name), ast.Global):
                top = self.module.scope
                return top if name in top.bindings else None
            if name in scope.bindings and (scope is self or not scope.is_class):
                return scope
            scope = scope.outer
        return None

    def walk(self) -> Iterator[Scope]:
        pending = [self]
        for scope in pending:
            yield scope
            pending += scope.children

    def free_reads(self) -> list[ast.Name]:
        """Reads, here or in nested scopes, of variables that belong to an outer scope."""
        inside = list(self.walk())
        return [n for scope in inside for n in scope.reads if owner_of(n) not in inside]

    def captured_reads(self) -> list[ast.Name]:
        """The free reads that go through a closure, as opposed to globals and builtins."""
        return [n for n in self.free_reads() if (owner := owner_of(n)) and owner.outer]


class Index:
    """A module's scopes, and its names and attributes by spelling."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.names: dict[str, list[ast.Name]] = defaultdict(list)
        self.attributes: dict[str, list[ast.Attribute]] = defaultdict(list)
        self.aliases: list[ast.alias] = []
        # Filled by `reaching`, name by name.
        self.reads_by_binding: dict[str, dict[ast.AST, list[ast.Name]]] = {}
        tree = module.source.tree
        self.scopes = [Scope(tree, None, module)]
        tree.scope = tree.inner = self.scopes[0]  # type: ignore[attr-defined]
        self._contents: list[list[Any]] = [_adopt(tree, [*tree.body])]
        for scope, nodes in zip(self.scopes, self._contents, strict=True):
            self._scan(scope, nodes)
        del self._contents
        for scope in self.scopes:
            self._move_declared(scope)
        for name in [name for name in self.attributes if name[0] == "_" and "__" in name[2:-2]]:
            self._unmangle(name)

    def _unmangle(self, name: str) -> None:
        """Outside all classes, `x._Job__run` means the `__run` of this file's `Job`."""
        owner, _, rest = name[1:].partition("__")
        cls = next((s for s in self.scopes if s.is_class and s.name.lstrip("_") == owner), None)
        if not cls:
            return
        for node in [each for each in self.attributes[name] if not class_around(each)]:
            # What is set on the class itself is handed to workers by its real name.
            if isinstance(node.ctx, ast.Store) and getattr(node.value, "id", "") == cls.name:
                continue
            self.attributes[name].remove(node)
            node.attr = f"__{rest}"
            self.attributes[node.attr].append(node)

    def _scan(self, scope: Scope, queue: list[Any]) -> None:
        # The hot loop of the whole tool, and iterative so that no depth of nesting overflows it.
        names, attributes, fields = self.names, self.attributes, _CHILD_FIELDS
        for node in queue:
            node.scope = scope
            kind = type(node)
            if kind is ast.Name:
                if type(node.ctx) is ast.Load:
                    names[node.id].append(node)
                    scope.reads.append(node)
                else:
                    self._bind_name(scope, node)
                continue
            if kind is ast.Constant:
                continue
            if kind is ast.Attribute:
                attributes[node.attr].append(node)
                scope.attributes.append(node)
                if type(node.ctx) is not ast.Load:
                    scope.attribute_stores.append(node)
                node.value.parent = node
                queue.append(node.value)
                continue
            if kind is ast.Call:
                scope.calls.append(node)
            elif kind in _SCOPE_NODES:
                queue += self._open(scope, node)
                continue
            elif kind in _NOTED_NODES:
                self._note(scope, node)
            for field in fields[kind]:
                child = getattr(node, field)
                if type(child) is list:
                    for item in child:
                        if item is not None:
                            item.parent = node
                            queue.append(item)
                elif child is not None:
                    child.parent = node
                    queue.append(child)

    def _bind_name(self, scope: Scope, node: Any) -> None:
        owner = node.parent
        if type(owner) is ast.AugAssign:
            self.names[node.id].append(node)
            scope.reads.append(node)
        elif type(owner) is ast.NamedExpr:
            while isinstance(scope.node, COMPREHENSIONS) and scope.outer:
                scope = scope.outer
        scope.bindings.setdefault(node.id, []).append(node)

    def _note(self, scope: Scope, node: ast.AST) -> None:
        if isinstance(node, ast.Return):
            scope.returns.append(node)
        elif isinstance(node, ast.Yield | ast.YieldFrom):
            scope.yields.append(node)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            scope.declared.update(dict.fromkeys(node.names, node))
        elif isinstance(node, ast.withitem):
            scope.entered.append(node.context_expr)
        elif isinstance(node, ast.alias):
            self.aliases.append(node)
            scope.bindings.setdefault(bound_name(node), []).append(node)
        elif name := getattr(node, "name", None) or getattr(node, "rest", None):
            scope.bindings.setdefault(name, []).append(node)

    def _open(self, scope: Scope, node: Any) -> list[Any]:
        """Queue a nested scope, and return the parts of it that the outer scope evaluates."""
        inner = node.inner = Scope(node, scope, self.module)
        scope.children.append(inner)
        if isinstance(node, COMPREHENSIONS):
            outside, inside = _split_comprehension(node, inner)
        elif isinstance(node, ast.ClassDef):
            outside = _adopt(node, [*node.decorator_list, *node.bases, *node.keywords])
            inside = _adopt(node, [*node.body])
        else:
            outside, inside = _split_function(node, inner)
        if hasattr(node, "name"):
            scope.bindings.setdefault(node.name, []).append(node)
        self.scopes.append(inner)
        self._contents.append(inside)
        return outside

    def _move_declared(self, scope: Scope) -> None:
        for name, declaration in scope.declared.items():
            if scope.outer and name in scope.bindings:
                outer = scope.outer.function if isinstance(declaration, ast.Nonlocal) else None
                while outer and name not in outer.bindings:
                    outer = outer.outer and outer.outer.function
                owner = outer or self.scopes[0]
                owner.bindings.setdefault(name, []).extend(scope.bindings.pop(name))


def _is_member(function: ast.AST) -> bool:
    """A lambda in a table or a default of the class is no method."""
    if not isinstance(function, ast.Lambda) or isinstance(parent(function), ast.Assign):
        return True
    return last_name(getattr(parent(function), "func", function)).endswith(("property", "method"))


def _is_plainly_imported(node: ast.expr) -> bool:
    """A name that only `import x` binds is a module, and no object with methods."""
    if type(node) is not ast.Name or node.id == "self" or not (owner := owner_of(node)):
        return False
    return all(isinstance(parent(each), ast.Import) for each in owner.bindings[node.id])


def _adopt(owner: ast.AST, children: list[Any]) -> list[Any]:
    for child in children:
        child.parent = owner
    return children


def _split_function(node: Any, inner: Scope) -> tuple[list[Any], list[Any]]:
    signature = node.args
    signature.parent, signature.scope = node, inner
    is_lambda = type(node) is ast.Lambda
    outside = (
        [] if is_lambda else _adopt(node, [*node.decorator_list, *filter(None, [node.returns])])
    )
    if signature.defaults or signature.kw_defaults:
        outside += _adopt(signature, [*signature.defaults, *filter(None, signature.kw_defaults)])
    given: list[Any] = parameters(node)
    for parameter in given:
        parameter.parent, parameter.scope = signature, inner
        inner.bindings[parameter.arg] = [parameter]
        if parameter.annotation:
            parameter.annotation.parent = parameter
            outside.append(parameter.annotation)
    return outside, _adopt(node, [node.body] if is_lambda else [*node.body])


def _split_comprehension(node: Any, inner: Scope) -> tuple[list[Any], list[Any]]:
    parts = []
    for clause in _adopt(node, node.generators):
        clause.scope = inner
        parts += _adopt(clause, [clause.iter, clause.target, *clause.ifs])
    results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
    return parts[:1], parts[1:] + _adopt(node, results)


class _ChildFields(dict[type[ast.AST], tuple[str, ...]]):
    _NOT_NODES = frozenset(
        "ctx op ops attr arg name asname module level rest kwd_attrs conversion simple "
        "type_comment is_async str is_lazy".split()
    )

    def __missing__(self, kind: type[ast.AST]) -> tuple[str, ...]:
        is_leaf = kind in (ast.Global, ast.Nonlocal, ast.MatchSingleton)
        self[kind] = () if is_leaf else tuple(f for f in kind._fields if f not in self._NOT_NODES)
        return self[kind]


_CHILD_FIELDS = _ChildFields()
_SCOPE_NODES = frozenset({*_FUNCTIONS, *COMPREHENSIONS, ast.ClassDef})
_NOTED_NODES = frozenset(
    {ast.Return, ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal, ast.alias, ast.withitem}
    | {ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.MatchMapping}
)


class Module:
    """What is known of one file by itself. It is indexed only once a question reaches it."""

    def __init__(self, source: SourceFile) -> None:
        self.source = source
        self.path = source.path
        self._spaced_words = b""
        self._found: dict[str, frozenset[str]] = {}

    def __repr__(self) -> str:
        return f"<{self.path}>"

    def words(self) -> set[bytes]:
        """Each word of the text; one that follows a dot is also there as `.word`."""
        text = self.source.text.encode(errors="replace").translate(_WORD_BREAKS)
        found = set(text.replace(b".", b" .").split())
        found.update([word[1:] for word in found if word[0] == 46])
        # A set for each file would take a tenth as much memory as the trees.
        self._spaced_words = b" %b " % b" ".join(found)
        return found

    def finds(self, pattern: re.Pattern[str]) -> frozenset[str]:
        """The words in all that a pattern finds, as a cheap test of whether to index the file."""
        # A compiled pattern works out its hash anew each time.
        found = self._found.get(pattern.pattern)
        if found is None:
            text = " ".join(set(pattern.findall(self.source.text)))
            found = self._found[pattern.pattern] = frozenset(WORD.findall(text))
        return found

    @cached_property
    def has_star_import(self) -> bool:
        return bool(self.finds(_STAR_IMPORT))

    def mentions(self, word: str) -> bool:
        if not self._spaced_words:
            self.words()
        return b" %b " % word.encode(errors="replace") in self._spaced_words

    @cached_property
    def index(self) -> Index:
        return Index(self)

    @property
    def scope(self) -> Scope:
        return self.index.scopes[0]

    @cached_property
    def aliases_by_word(self) -> dict[str, list[ast.alias]]:
        """Under the name that each imports, and the last word of its module: "" in `from . `."""
        found = defaultdict(list)
        for alias in self.index.aliases:
            source = getattr(parent(alias), "module", alias.name) or ""
            for word in {alias.name, source.rpartition(".")[2]}:
                found[word].append(alias)
        return dict(found)

    @cached_property
    def star_imports(self) -> list[ast.alias]:
        return [alias for alias in self.index.aliases if alias.name == "*"]


def scope_of(node: ast.AST) -> Scope:
    """The scope in which a node is evaluated. For a def, that is the scope around it."""
    return node.scope  # type: ignore[attr-defined,no-any-return]


def inner_scope(node: ast.AST) -> Scope:
    """The scope that a def, lambda, class or comprehension opens."""
    return node.inner  # type: ignore[attr-defined,no-any-return]


def module_of(node: ast.AST) -> Module:
    return node.scope.module  # type: ignore[attr-defined,no-any-return]


def owner_of(name: ast.Name) -> Scope | None:
    scope: Scope = name.scope  # type: ignore[attr-defined]
    owner = scope.owner_of(name.id)
    if owner is scope and scope.is_class and _is_read_before_set(name, scope):
        return scope.module.scope if name.id in scope.module.scope.bindings else None
    return owner


def _is_read_before_set(name: ast.Name, cls: Scope) -> bool:
    """In `class Config: seed = seed`, the second is the global."""
    if not isinstance(name.ctx, ast.Load) and not isinstance(parent(name), ast.AugAssign):
        return False
    around = {name, *ancestors(name)}
    for binding in cls.bindings[name.id]:
        statement = statement_of(binding)
        is_declared = isinstance(statement, ast.AnnAssign) and not statement.value
        is_above = parent(statement) in around and end(statement) <= start(name)
        is_sure = is_above and not around.isdisjoint(block_of(statement))
        if (is_sure and not is_declared) or isinstance(statement, ast.For | ast.With):
            return False
    return name.id in cls.module.scope.bindings or name.id in BUILTINS


def method_of_self(node: ast.AST) -> Scope | None:
    """If the node is a method's `self` or `cls`, that method."""
    if type(node) is ast.Name and (owner := owner_of(node)):
        receiver = owner.receiver_parameter
        if receiver and receiver.arg == node.id:
            return owner
    return None


def is_own_class(node: ast.AST) -> bool:
    """Whether it is the `cls` of a class method or of `__new__`."""
    method = method_of_self(node)
    return bool(method and ("classmethod" in method.decorators or method.name == "__new__"))


def where(node: ast.AST) -> str:
    """`path:line`, for advice."""
    source, line = module_of(node).source, max(start(node)[0], 1)
    if not source.cells:
        return f"{source.path}:{line}"
    cell, line = source.cells[line - 1]
    return f"{source.path}:cell {cell}:{line}"


def reference_to(definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> ast.Name:
    """A read of a definition's name that the source implies but does not spell."""
    attributes = vars(definition)
    if "reference" not in attributes:
        name = ast.copy_location(ast.Name(definition.name, ast.Load()), definition)
        vars(name).update(parent=definition, scope=scope_of(definition))
        attributes["reference"] = name
    return cast("ast.Name", attributes["reference"])
