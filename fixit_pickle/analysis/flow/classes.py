"""Inheritance, within the repository and from libraries."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import cast

from ..library.calls import UNKNOWN_CALL, Makes
from ..library.objects import DATASET_WORDS, KNOWN_BASES
from ..syntax.nodes import last_name, parent
from ..syntax.scopes import Scope, inner_scope, method_of_self
from ..syntax.spellings import EXTENDS_DATASET
from .gaps import lose
from .memo import Part, query, shared_step
from .values import Class, External, Instance, Value

_MAX_FAMILY = 100


def definition_of(cls: Scope) -> ast.ClassDef:
    return cast("ast.ClassDef", cls.node)


class Classes(Part):
    @query([], is_table=True)
    def bases(self, cls: Scope) -> list[Value]:
        nodes = [b.value if isinstance(b, ast.Subscript) else b for b in definition_of(cls).bases]
        return [value for node in nodes for value in self.project.flow.values(node)]

    @query([], is_table=True)
    def mro(self, cls: Scope) -> list[Scope]:
        """The class and its bases in the repository, in the order of attribute lookup."""
        order = [cls]
        for base in self.bases(cls):
            if isinstance(base, Class):
                order += [each for each in self.mro(base.scope) if each is not cls]
        # A shared base comes after all its subclasses.
        return list(dict.fromkeys(reversed(order)))[::-1]

    @query([], is_table=True)
    def library_bases(self, cls: Scope) -> list[str]:
        """Dotted names; `?` for a base that could not be resolved."""
        names = (
            base.name if isinstance(base, External) else "?"
            for each in self.mro(cls)
            for base in self.bases(each)
            if not isinstance(base, Class)
        )
        return [name for name in dict.fromkeys(names) if name != "builtins.object"]

    def foreign_bases(self, cls: Scope) -> list[str]:
        """Those of its library bases that may call any of its methods."""
        return [base for base in self.library_bases(cls) if not base.startswith(KNOWN_BASES)]

    def lookup(self, cls: Scope, name: str, after: Scope | None = None) -> list[ast.AST]:
        """The class-level bindings of an attribute, from the first class that has any."""
        order = self.mro(cls) or [cls]
        if after:
            order = order[order.index(after) + 1 :] if after in order else self.mro(after)[1:]
        for each in order:
            if name in each.bindings:
                return each.bindings[name]
        return []

    def method(self, cls: Scope, name: str) -> Scope | None:
        found = [b for b in self.lookup(cls, name) if isinstance(b, ast.FunctionDef)]
        return inner_scope(found[-1]) if found else None

    def methods_of(self, node: ast.expr, *names: str) -> Iterator[Scope]:
        """Of the repository's objects that an expression gives, as far as a short search sees."""
        for value in self.project.flow.quick_values(node).so_far:
            if isinstance(value, Instance):
                yield from filter(None, (self.method(value.cls.scope, name) for name in names))

    @query([], is_table=True)
    def subclasses(self, cls: Scope) -> list[Scope]:
        """Direct and indirect, without the class itself."""
        found: dict[Scope, None] = {}
        for node in self.memo.each(self.project.references.reads(cls.node)):
            if subclass := subclass_from(node):
                found |= dict.fromkeys([subclass, *self.subclasses(subclass)])
        found.pop(cls, None)
        return list(found)

    def has_hook(self, cls: Scope) -> bool:
        """Whether defining it runs the repository's code: `__init_subclass__`, or a metaclass."""
        return any(
            (each is not cls and "__init_subclass__" in each.bindings)
            or any(
                keyword.arg == "metaclass" and last_name(keyword.value) != "ABCMeta"
                for keyword in getattr(each.node, "keywords", ())
            )
            for each in self.mro(cls)
        )

    @query([], is_table=True)
    def family(self, cls: Scope) -> list[Scope]:
        """The classes whose code may run on an object of this class or of a subclass."""
        members = (each for sub in (cls, *self.subclasses(cls)) for each in self.mro(sub))
        return list(dict.fromkeys(members))

    @query([], is_table=True)
    def any_instances(self, cls: Scope) -> list[Instance]:
        """What `self` may be in a method of the class."""
        subclasses = self.subclasses(cls)
        if len(subclasses) > _MAX_FAMILY:
            lose(cls.node, f"`{cls.name}` has more than {_MAX_FAMILY} subclasses")
        return [Instance(Class(each)) for each in (cls, *subclasses[:_MAX_FAMILY])]

    @query({}, is_table=True)
    def self_stores(self, cls: Scope) -> dict[str, list[ast.Attribute]]:
        """Each `self.name = ...` and `del self.name` in the class's own methods, by name."""
        stores: dict[str, list[ast.Attribute]] = {}
        for scope in cls.walk():
            for store in scope.attribute_stores:
                method = method_of_self(store.value)
                if method and method.owner_class is cls:
                    stores.setdefault(store.attr, []).append(store)
        return stores

    @shared_step
    def fields(self, cls: Scope) -> list[str]:
        """The constructor's parameters, for a dataclass or NamedTuple."""
        generated = {"dataclass", "define", "s"} & cls.decorators or any(
            last_name(base) == "NamedTuple" for base in definition_of(cls).bases
        )
        if not generated or self.lookup(cls, "__init__"):
            return []
        names = (
            last_name(statement.target)
            for each in reversed(self.mro(cls))
            for statement in definition_of(each).body
            if isinstance(statement, ast.AnnAssign)
        )
        return list(dict.fromkeys(names))

    def derived_from(self, library_class: str) -> list[Scope]:
        """The repository's subclasses of a library class, direct and indirect."""
        references = self.project.references.of_library(library_class)
        return self._with_subclasses([sub for n in references if (sub := subclass_from(n))])

    @property
    def datasets(self) -> list[Scope]:
        return self.making((Makes.DATASET, Makes.STREAM), *DATASET_WORDS)

    @query([], is_table=True)
    def making(self, kinds: tuple[Makes, ...], *words: str) -> list[Scope]:
        """The subclasses of a library's datasets or transforms, in files with one of the words."""
        modules = {m: None for word in words for m in self.project.mentioning(word)}
        if Makes.DATASET in kinds:
            modules |= dict.fromkeys(self.project.spelling("class", EXTENDS_DATASET))
        direct = [
            scope
            for module in self.memo.each(modules)
            for scope in module.index.scopes
            if scope.is_class
            and any(isinstance(b, External) and self._makes(b) in kinds for b in self.bases(scope))
        ]
        return self._with_subclasses(direct)

    def _makes(self, base: External) -> Makes | None:
        known = self.project.library.call(base.name)
        is_named_so = known is UNKNOWN_CALL and base.name.endswith("Dataset")
        return Makes.DATASET if is_named_so else known.makes

    def _with_subclasses(self, classes: list[Scope]) -> list[Scope]:
        return list(
            dict.fromkeys(
                each for c in self.memo.each(classes) for each in (c, *self.subclasses(c))
            )
        )


def subclass_from(node: ast.AST) -> Scope | None:
    """The class that has this expression as a base."""
    if isinstance(owner := parent(node), ast.Subscript) and owner.value is node:
        node, owner = owner, parent(owner)
    return inner_scope(owner) if isinstance(owner, ast.ClassDef) and node in owner.bases else None
