"""A hard-coded DataLoader worker count becomes a default that the environment can override."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import Step, route
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import brief, start
from fixit_pickle.analysis.syntax.scopes import Module, module_of
from fixit_pickle.editing.editor import Editor
from fixit_pickle.editing.text import Unsafe
from fixit_pickle.engine.decision import Declined, decide
from fixit_pickle.engine.rule import Finding, Fix, Rule, Severity

from .counts import is_number
from .limits import Limit
from .loaders import Loader, Placement
from .options import Option, give_way, options_of
from .rewrite import FileOverrides, reading


class _Overrides:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.variable = project.settings.workers_variable
        placement = Placement(project)
        self.counts = placement.counts
        self.loaders = [loader for loader in placement.loaders if loader.sites or loader.stuck]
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
            fixes |= dict.fromkeys(group, Fix(description, partial(self._edit, group)))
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

    def _edit(self, group: list[Loader], editor: Editor) -> None:
        for loader in group:
            for site in loader.sites:
                self.files[module_of(site)].override(editor.file(site), site)
            for option in self.options[loader]:
                file = editor.file(option.value)
                if file.first_time(option.value):
                    give_way(file, option, self._count_for(option, loader, editor))

    def _count_for(self, option: Option, loader: Loader, editor: Editor) -> str:
        """An expression, valid beside the option, that is 0 when the loader has no workers."""
        file, count = editor.file(option.value), option.beside
        overrides = self.files.get(file.module)
        if count and overrides and count in overrides.limits:
            return overrides.spelling(file, count)
        if count and _can_be_repeated(self.counts.converted(count) or count):
            return file.text(count)
        if self.counts.are_fixed(loader.sources) and not loader.stuck:
            # Without the variable there are workers, or the option would have failed before.
            return reading(file, self.variable, option.value) + "1))"
        raise Unsafe(
            f"`{option.name}` at {file.module.path}:{option.value.lineno} fails without workers, "
            "and the count is not known there; set the two side by side"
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


RULE = Rule(
    name="worker-count",
    summary="Let the environment override a hard-coded DataLoader worker count.",
    check=lambda project: _Overrides(project).findings(),
    subject="Make worker counts overridable",
    order=20,
    errors=(
        "UserWarning: This DataLoader will create 16 worker processes in total.",
        "RuntimeError: DataLoader worker (pid(s) 1234) exited unexpectedly",
    ),
    before="""\
from torch.utils.data import DataLoader


def make_loader(dataset):
    return DataLoader(dataset, num_workers=4, persistent_workers=True)
""",
    after="""\
import os

from torch.utils.data import DataLoader


def make_loader(dataset):
    num_workers = int(os.environ.get("DATALOADER_NUM_WORKERS", 4))
    return DataLoader(dataset, num_workers=num_workers, persistent_workers=num_workers > 0)
""",
    one_commit=True,
    severity=Severity.ADVICE,
)
