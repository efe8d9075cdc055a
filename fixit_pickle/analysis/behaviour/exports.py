"""Who would notice a new top-level name in a module: a star import, or a search for code."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ..flow.memo import Part, query
from ..syntax.nodes import ancestors, call_of, constant_key, last_name, parent, statement_of
from ..syntax.scopes import Module, module_of

# Each test for code, with the definitions that pass it.
_CODE_TESTS: dict[str, tuple[type, ...]] = {
    "callable": (ast.FunctionDef, ast.ClassDef),
    "isfunction": (ast.FunctionDef,),
    "isroutine": (ast.FunctionDef,),
    "isclass": (ast.ClassDef,),
}
# Any other call in a test, such as `issubclass`, tells the wanted names from the rest.
_UNSELECTIVE = (*_CODE_TESTS, "getattr", "islower", "startswith", "endswith", "vars", "globals")


class Search(NamedTuple):
    """Code that takes every function or class of a module, as `getmembers(m, isfunction)` does."""

    node: ast.AST
    kinds: tuple[type, ...]
    skips_private: bool


class Exports(Part):
    def search_taking(self, module: Module, name: str, kind: type = ast.stmt) -> ast.AST | None:
        """One that would take a new name, for a definition of that kind."""
        is_private = name.startswith("_")
        searched = self._searches()
        is_alone = is_private or not searched
        for each in [module] if is_alone else self.project.imports.star_reach(module):
            for search in searched.get(each, ()):
                if any(issubclass(wanted, kind) for wanted in search.kinds):
                    if not (is_private and search.skips_private):
                        return search.node
        return None

    def may_import(self, module: Module, name: str, source: str) -> bool:
        """Whether a new `from source import name`, or `import name`, would go unnoticed."""
        if source and self.search_taking(module, name):
            return False
        imports = self.project.imports
        others = imports.star_reach(module)[1:]
        for other in others:
            sources = (each for alias in other.star_imports for each in imports.imported_by(alias))
            others += [each for each in dict.fromkeys(sources) if each not in others]
            for binding in other.scope.bindings.get(name, ()) if other.mentions(name) else ():
                imported = getattr(parent(binding), "module", "")
                if not isinstance(binding, ast.alias) or imported != source or binding.asname:
                    return False
        return True

    @query({}, is_table=True)
    def _searches(self) -> dict[Module, list[Search]]:
        found: dict[Module, list[Search]] = {}
        testing = {m: None for word in _CODE_TESTS for m in self.project.mentioning(word)}
        for module in testing:
            for listing, subject in self.memo.each(_listings(module)):
                if search := _search_by(listing):
                    values = self.project.flow.quick_values(subject).so_far if subject else ()
                    homes = (
                        [getattr(each, "module", None) for each in values] if subject else [module]
                    )
                    for home in filter(None, homes):
                        found.setdefault(home, []).append(search)
        return found


def _listings(module: Module) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """Each expression that lists the names of something; of None for the file's own."""
    for word in filter(module.mentions, ("getmembers", "dir", "vars", "globals", "__dict__")):
        for node in (*module.index.names.get(word, ()), *module.index.attributes.get(word, ())):
            if isinstance(node, ast.Attribute) and word == "__dict__":
                yield node, node.value
            elif call := call_of(node):
                subject = next(iter(call.args), None)
                is_own = (
                    isinstance(subject, ast.Subscript) and last_name(subject.slice) == "__name__"
                )
                yield call, None if is_own else subject


def _search_by(listing: ast.expr) -> Search | None:
    tests: list[ast.AST] = [*getattr(listing, "args", ())[1:]]
    for inner, owner in zip((listing, *ancestors(listing)), ancestors(listing), strict=False):
        if isinstance(owner, ast.comprehension) and owner.iter is inner:
            tests += owner.ifs
        elif isinstance(owner, ast.For) and owner.iter is inner:
            tests += (each.test for each in ast.walk(owner) if isinstance(each, ast.If))
    nodes = [node for test in tests for node in ast.walk(test)]
    kinds = tuple(kind for node in nodes for kind in _CODE_TESTS.get(last_name(node), ()))
    if not kinds or any(map(_is_selective, nodes)) or _is_only_a_menu(listing):
        return None
    return Search(listing, kinds, "_" in map(constant_key, nodes))


def _is_selective(node: ast.AST) -> bool:
    """Whether it picks by name or by class, so that only what is meant passes."""
    if isinstance(node, ast.Compare):
        is_home_test = "__module__" in map(last_name, ast.walk(node))
        return isinstance(node.ops[0], ast.Eq | ast.In) and not is_home_test
    if isinstance(node, ast.Call):
        return last_name(node.func) not in _UNSELECTIVE
    return isinstance(text := constant_key(node), str) and bool(text.strip("_"))


def _is_only_a_menu(listing: ast.expr) -> bool:
    """As the `choices` of a flag, where one more does no harm."""
    reads: list[ast.expr] = [listing]
    match statement_of(listing):
        case ast.Assign([ast.Name(name)]):
            reads = [*module_of(listing).index.names.get(name, ())]
    return bool(reads) and all(
        any(getattr(each, "arg", "") in ("choices", "help") for each in ancestors(read))
        for read in reads
    )
