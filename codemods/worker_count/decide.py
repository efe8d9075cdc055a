"""Which loaders get an override, and which must share one fix."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.behaviour.introspection import is_listed
from fixit_pickle.analysis.flow.values import Step, route
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import brief, start
from fixit_pickle.analysis.syntax.scopes import Module, module_of, where
from fixit_pickle.engine.decision import Declined, decide
from fixit_pickle.engine.rule import Finding, Fix, Unsafe

from .counts import Counts, is_number, is_zero
from .edit import Overrides, write
from .find import Loader
from .forms import FileOverrides
from .limits import Limit
from .options import Option, options_of


class Planner:
    def __init__(self, project: Project, counts: Counts, loaders: list[Loader]) -> None:
        self.project = project
        self.variable = project.settings.workers_variable
        self.counts = counts
        self.loaders = loaders
        self.refused: dict[Loader, str] = {}
        self.options: dict[Loader, list[Option]] = {}
        for loader in (each for each in self.loaders if each.sites):
            options = decide(partial(self._options, loader))
            if isinstance(options, Declined):
                self.refused[loader] = options.advice
            else:
                self.options[loader] = options
        repeated = {o.beside for options in self.options.values() for o in options if o.beside}
        by_module: dict[Module, dict[ast.expr, Limit]] = {}
        for loader in self.options:
            assert isinstance(loader.limit, Limit)
            for site in loader.sites:
                by_module.setdefault(module_of(site), {})[site] = loader.limit
        self.files = {m: FileOverrides(project, sites, repeated) for m, sites in by_module.items()}

    def _options(self, loader: Loader) -> list[Option]:
        """Raises Unsafe if the count must stay as it is."""
        if isinstance(loader.limit, Declined):
            raise Unsafe(loader.limit.advice)
        numbers = [source for site in loader.sites for source in self.counts.sources_of(site)]
        if loader.limit is Limit.AT_MOST_ONE and not all(
            isinstance(number, ast.Constant) and number.value in (0, 1) for number in numbers
        ):
            raise Unsafe(
                "Each worker yields the whole IterableDataset, so the count decides how often a "
                "sample is seen. Split the data by `get_worker_info()`, then run this again."
            )
        if loader.limit is Limit.AT_LEAST_ONE and any(map(is_zero, numbers)):
            raise Unsafe("One of its callers has no workers, and would get other samples with any.")
        return list(options_of(loader, self.counts))

    def findings(self) -> Iterator[Finding]:
        fixes: dict[Loader, Fix] = {}
        for group in _sharing_sites(list(self.options)):
            description = (
                f"The count keeps its default, and {self.variable} overrides it. "
                "With another count, random augmentation draws other numbers."
            )
            if any(self.options[loader] for loader in group):
                description += " Options that need workers give way when it is 0."
            plan = decide(partial(self._plan, group))
            if isinstance(plan, Declined):
                self.refused |= dict.fromkeys(group, plan.advice)
            else:
                fixes |= dict.fromkeys(group, Fix(description, partial(write, plan)))
        found: dict[ast.expr, Finding] = {}
        for loader in self.loaders:
            for site, count in loader.sites.items():
                fix, advice = fixes.get(loader), self.refused.get(loader)
                found.setdefault(site, self._finding(loader, site, count, fix, advice))
            for count, use in loader.stuck.items():
                found.setdefault(count, self._finding(loader, count, count, None, self._stuck(use)))
        yield from found.values()

    def _stuck(self, use: ast.AST) -> str:
        return (
            f"The number is also needed at {module_of(use).path}:{start(use)[0]}, which an "
            "override would change too. Give the loader a setting of its own, such as "
            f'`int(os.environ.get("{self.variable}", ...))`.'
        )

    def _finding(
        self, loader: Loader, site: ast.expr, count: ast.expr, fix: Fix | None, advice: str | None
    ) -> Finding:
        steps = [] if site is count else [Step(count, "set here")]
        steps += route(loader.sources.get(count))
        steps.append(Step(loader.crossing.node, "the loader's worker count"))
        spelt = brief(count) if is_number(count) else f"`{brief(count)}`"
        return Finding(site, f"The worker count is hard-coded as {spelt}.", steps, fix, advice)

    def _plan(self, group: list[Loader]) -> Overrides:
        options = [
            (option, self._count_for(option, loader))
            for loader in group
            for option in self.options[loader]
        ]
        return Overrides(
            [s for each in group for s in each.sites], options, self.files, self.variable
        )

    def _count_for(self, option: Option, loader: Loader) -> ast.expr | None:
        """What is 0 beside the option when there are no workers. None if only the variable is."""
        count, form = option.beside, self.files.get(module_of(option.value))
        if count and (
            (form and count in form.limits)
            or _can_be_repeated(self.counts.converted(count) or count)
        ):
            return count
        # A new import would show up among a listed module's settings.
        home = module_of(option.value)
        may_import = "os" in home.scope.bindings or not is_listed(self.project, home)
        if self.counts.are_fixed(loader.sources) and not loader.stuck and may_import:
            return None
        raise Unsafe(
            f"Not rewritten: `{option.name}` at {where(option.value)} fails without workers, "
            "and the count is not known there; set the two side by side."
        )


def _can_be_repeated(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return isinstance(node, ast.Name)


def _sharing_sites(loaders: list[Loader]) -> list[list[Loader]]:
    groups: list[list[Loader]] = []
    for loader in loaders:
        tied = [g for g in groups if any(loader.sites.keys() & other.sites.keys() for other in g)]
        groups = [group for group in groups if group not in tied]
        groups.append([*(other for group in tied for other in group), loader])
    return groups
