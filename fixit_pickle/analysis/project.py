"""One snapshot of a repository, and the analysis of it."""

from __future__ import annotations

from collections.abc import Mapping

from ..source.settings import Settings
from ..source.tree import SourceTree
from .behaviour.layer import BehaviourLayer
from .flow.imports import helper_in
from .flow.memo import Memo
from .library import Library
from .processes.crossings import Crossings
from .processes.holdings import Holdings
from .processes.hooks import Hooks
from .processes.inheritance import Inheritance
from .processes.namesakes import Namesakes
from .processes.pickling import Pickling
from .processes.presumed import Presumed
from .processes.published import Published
from .processes.sightings import Evidence, Sightings
from .processes.startup import Startup
from .processes.worker_code import WorkerCode
from .processes.worker_only import WorkerOnly
from .syntax.scopes import Module
from .syntax.word_index import WordIndex


def _fuel_for(modules: Mapping[str, Module]) -> int:
    """Ample for a repository of ordinary size, and in step with parsing for a large one."""
    lines = sum(module.source.text.count("\n") for module in modules.values())
    return max(300_000 - 2 * lines, lines // 40)


class Project(BehaviourLayer):
    """Nothing is worked out until it is asked for, and then only once."""

    evidence = Evidence()

    @classmethod
    def of(
        cls,
        tree: SourceTree,
        settings: Settings,
        evidence: Evidence | None = None,
        is_edited: bool = True,
    ) -> Project:
        modules = {source.path: Module(source) for source in (*tree.files, *tree.readers)}
        searched = (module for module in modules.values() if not helper_in(module))
        project = cls(
            tree,
            settings,
            modules,
            Memo(_fuel_for(modules) * settings.effort, is_edited),
            WordIndex(searched),
            Library(settings),
        )
        project.evidence = evidence or project.evidence
        return project

    def _add_parts(self) -> None:
        super()._add_parts()
        self.crossings = Crossings(self)
        self.presumed = Presumed(self)
        self.published = Published(self)
        self.namesakes = Namesakes(self)
        self.worker_only = WorkerOnly(self)
        self.holdings = Holdings(self)
        self.hooks = Hooks(self)
        self.pickling = Pickling(self)
        self.inheritance = Inheritance(self)
        self.sightings = Sightings(self)
        self.startup = Startup(self)
        self.worker_code = WorkerCode(self)

    def afresh(self) -> Project:
        """As a new run would find this snapshot. That seldom leads to another edit."""
        self.memo.entries.clear()
        self.calls.frames.clear()
        memo = Memo(_fuel_for(self.modules) * self.settings.effort, outlives_edits=False)
        project = Project(self.tree, self.settings, self.modules, memo, self._words, self.library)
        project.evidence, project._mentions = self.evidence, self._mentions
        self.pickling.forget()
        return project

    def with_modules(self, changed: Mapping[str, Module]) -> Project:
        """The next snapshot. It keeps the answers that no edited file can have a part in."""
        memo, mentions = self._after(changed)
        for path, module in changed.items():
            if not helper_in(module):
                self._words.add(module, self.modules.get(path))
        modules = {**self.modules, **changed}
        project = Project(self.tree, self.settings, modules, memo, self._words, self.library)
        project.calls.frames, project.evidence = self.calls.frames, self.evidence
        project._mentions = mentions
        project.pickling.follow(self.pickling)
        return project
