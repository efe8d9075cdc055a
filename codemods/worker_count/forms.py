"""How the overrides of one file are written: in place, as a variable or through a function."""

import ast
from collections.abc import Mapping

from fixit_pickle.analysis.behaviour.introspection import is_listed
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.layout import stands_alone
from fixit_pickle.analysis.syntax.nodes import (
    ancestors,
    block_of,
    parent,
    start,
    statement_of,
    top_statement,
)
from fixit_pickle.analysis.syntax.scopes import module_of, scope_of

from .counts import is_number
from .limits import Limit

_WIDTH = 100
_NAMES = ("num_workers", "loader_workers")


class FileOverrides:
    """`repeated` are the sites whose value an option needs too."""

    def __init__(
        self, project: Project, sites: Mapping[ast.expr, Limit], repeated: set[ast.expr]
    ) -> None:
        self.project = project
        self.limits = sites
        self.variable = project.settings.workers_variable
        self.module = module_of(next(iter(sites)))
        unnamed = sorted((site for site in sites if not _is_assigned(site)), key=start)
        is_short = len(unnamed) == 1 and unnamed[0] not in repeated and self._fits(unnamed[0])
        self.shortened = [] if is_short else unnamed
        self.anchor = self._anchor()
        self.name = self._name() if self.anchor else None

    def _fits(self, site: ast.expr) -> bool:
        line = self.module.source.lines[site.lineno - 1].rstrip()
        added = len(f'int(os.environ.get("{self.variable}", ))')
        return self.limits[site] is Limit.NONE and len(line) + added <= _WIDTH

    def _anchor(self) -> ast.stmt | None:
        """The statement above which one variable can stand for all the shortened sites."""
        sites, module = self.shortened, self.module
        if len({(ast.dump(site), self.limits[site]) for site in sites}) != 1:
            return None
        if is_listed(self.project, module) or module.mentions("locals"):
            return None
        first = sites[0]
        if not is_number(first):
            statement = statement_of(first)
            is_plain = len(sites) == 1 and _is_always_evaluated(first)
            return statement if is_plain and stands_alone(statement) else None
        if not all(scope_of(site) is scope_of(first) for site in sites):
            return top_statement(first)
        for owner in ancestors(first):
            if isinstance(owner, ast.stmt) and self._can_precede(owner):
                block = set(block_of(owner))
                if all(not block.isdisjoint(ancestors(site)) for site in sites):
                    return owner
        return None

    def _can_precede(self, statement: ast.stmt) -> bool:
        is_elif = self.module.source.lines[statement.lineno - 1].lstrip().startswith("elif")
        in_class = scope_of(statement).is_class
        return not is_elif and not in_class and stands_alone(statement)

    @property
    def is_constant(self) -> bool:
        """Whether the variable serves functions, and so belongs with the imports."""
        assert self.anchor
        return not scope_of(self.anchor).outer and (
            any(scope_of(site).outer for site in self.shortened)
            or isinstance(self.anchor, ast.FunctionDef | ast.ClassDef)
        )

    def _name(self) -> str | None:
        assert self.anchor
        is_global = not scope_of(self.anchor).outer
        names = [name.upper() for name in _NAMES] if self.is_constant else _NAMES
        # A star import, in either direction, could make it another file's name too.
        related = [self.module]
        if is_global and self.project.references.imported_as(self.module, "*"):
            related = list(self.project.modules.values())
        for name in names:
            indexes = [module.index for module in related if module.mentions(name)]
            if not any(
                name in index.names or any(name in scope.bindings for scope in index.scopes)
                for index in indexes
            ):
                return name
        return None


def _is_assigned(site: ast.expr) -> bool:
    return isinstance(parent(site), ast.Assign | ast.AnnAssign)


def _is_always_evaluated(site: ast.expr) -> bool:
    """Whether working it out just before its statement is the same."""
    statement = statement_of(site)
    between = ancestors(site)
    plain = (ast.Call, ast.keyword, ast.Dict, ast.Tuple, ast.List)
    return (
        next(node for node in between if not isinstance(node, plain)) is statement
        and isinstance(statement, ast.Assign | ast.AnnAssign | ast.Return | ast.Expr | ast.For)
        and site.lineno == site.end_lineno
        and not scope_of(statement).is_class
    )
