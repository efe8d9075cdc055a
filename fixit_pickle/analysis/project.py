"""One snapshot of a repository, and the analysis of it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from ..source.file import Skipped
from ..source.settings import Settings
from .attributes import Attributes
from .callers import Callers
from .calls import Calls
from .classes import Classes
from .containers import Containers
from .crossings import Crossings
from .effects import SideEffects
from .flow import ValueFlow
from .imports import Imports
from .library import Library
from .lookups import Lookups
from .memo import Memo
from .mutations import Mutations
from .pickling import Pickling
from .references import References
from .scopes import Module
from .sides import Sides
from .startup import Startup
from .uses import Uses
from .worker_code import WorkerCode


class Project:
    """Nothing is worked out until it is asked for, and then only once."""

    def __init__(
        self,
        modules: Iterable[Module],
        skipped: list[Skipped],
        settings: Settings,
        root_name: str = "",
    ) -> None:
        self.modules = {module.path: module for module in modules}
        self.skipped = skipped
        self.settings = settings
        self.root_name = root_name
        self.library = Library(settings)
        self.memo = Memo()
        self._mentions: dict[str, list[Module]] = {}

        self.imports = Imports(self)
        self.flow = ValueFlow(self)
        self.attributes = Attributes(self)
        self.containers = Containers(self)
        self.classes = Classes(self)
        self.calls = Calls(self)
        self.references = References(self)
        self.lookups = Lookups(self)
        self.uses = Uses(self)
        self.callers = Callers(self)
        self.crossings = Crossings(self)
        self.sides = Sides(self)
        self.pickling = Pickling(self)
        self.startup = Startup(self)
        self.worker_code = WorkerCode(self)
        self.effects = SideEffects(self)
        self.mutations = Mutations(self)

    def mentioning(self, word: str) -> list[Module]:
        """The modules whose text has this word. Most questions never open the others."""
        if word not in self._mentions:
            encoded = word.encode(errors="replace")
            self._mentions[word] = [m for m in self.modules.values() if encoded in m.words]
        return self._mentions[word]

    def spelling(self, word: str, pattern: re.Pattern[str]) -> list[Module]:
        """The modules that have the word within a match of one of `spellings`' patterns."""
        return [module for module in self.mentioning(word) if word in module.finds(pattern)]

    def with_modules(self, changed: Mapping[str, Module]) -> Project:
        """The next snapshot. Unchanged files keep their trees and indexes."""
        modules = {**self.modules, **changed}.values()
        return Project(modules, self.skipped, self.settings, self.root_name)
