"""One snapshot of a repository, and the analysis of it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..source.file import Skipped
from ..source.settings import Settings
from .behaviour.effects import SideEffects
from .behaviour.mutations import Mutations
from .flow.attributes import Attributes
from .flow.callers import Callers
from .flow.calls import Calls
from .flow.classes import Classes
from .flow.containers import Containers
from .flow.imports import Imports
from .flow.lookups import Lookups
from .flow.memo import Memo
from .flow.references import References
from .flow.uses import Uses
from .flow.variables import ValueFlow
from .library import Library
from .processes.crossings import Crossings
from .processes.pickling import Pickling
from .processes.sides import Sides
from .processes.startup import Startup
from .processes.worker_code import WorkerCode
from .syntax.scopes import Module
from .syntax.word_index import WordIndex


class _Mention(NamedTuple):
    word: str
    pattern: re.Pattern[str] | None

    def is_in(self, module: Module) -> bool:
        return module.mentions(self.word) and (
            not self.pattern or self.word in module.finds(self.pattern)
        )


class Project:
    """Nothing is worked out until it is asked for, and then only once."""

    def __init__(
        self,
        modules: Iterable[Module],
        skipped: list[Skipped],
        settings: Settings,
        root_name: str = "",
        memo: Memo | None = None,
        words: WordIndex | None = None,
    ) -> None:
        self.modules = {module.path: module for module in modules}
        self.skipped = skipped
        self.settings = settings
        self.root_name = root_name
        self.library = Library(settings)
        self.memo = memo or Memo()
        self._words = words or WordIndex(self.modules.values())
        self._spellings: dict[_Mention, list[Module]] = {}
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
        self.memo.depend_on(_Mention(word, None))
        return self._with_word(word)

    def spelling(self, word: str, pattern: re.Pattern[str]) -> list[Module]:
        """The modules that have the word within a match of one of `spellings`' patterns."""
        mention = _Mention(word, pattern)
        self.memo.depend_on(mention)
        if mention not in self._spellings:
            self._spellings[mention] = [
                m for m in self._with_word(word) if word in m.finds(pattern)
            ]
        return self._spellings[mention]

    def count_mentions(self, word: str) -> int:
        """For choosing a strategy. An answer does not rest on it."""
        return len(self._with_word(word))

    def _with_word(self, word: str) -> list[Module]:
        if word not in self._mentions:
            encoded = word.encode(errors="replace")
            modules = map(self.modules.__getitem__, self._words.candidates(encoded))
            self._mentions[word] = [module for module in modules if encoded in module.words]
        return self._mentions[word]

    def with_modules(self, changed: Mapping[str, Module]) -> Project:
        """The next snapshot. It keeps the answers that no edited file can have a part in.

        An edit is taken not to change what the imports of other files resolve to.
        """
        edited = [*changed.values(), *(self.modules[path] for path in changed)]
        words = frozenset().union(*(module.words for module in edited))

        def is_changed(source: Module | _Mention) -> bool:
            if isinstance(source, Module):
                return source.path in changed
            return source.word.encode(errors="replace") in words and any(map(source.is_in, edited))

        modules = {**self.modules, **changed}.values()
        memo = self.memo.after_edit(is_changed)
        for path, module in changed.items():
            self._words.add(module, self.modules[path])
        project = Project(modules, self.skipped, self.settings, self.root_name, memo, self._words)
        project.calls.frames = self.calls.frames
        return project
