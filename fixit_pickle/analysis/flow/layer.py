"""A snapshot's files, and the questions about where values go in them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping

from ...source.settings import Settings
from ...source.tree import SourceTree
from ..library import Library
from ..syntax.scopes import Module
from ..syntax.word_index import WordIndex
from .attributes import Attributes
from .callers import Callers
from .calls import Calls
from .classes import Classes
from .containers import Containers
from .imports import Imports
from .lookups import Lookups
from .memo import Memo
from .references import References
from .unread import UnreadCode
from .uses import Uses
from .variables import ValueFlow

# A word, and the text of the pattern that has to find it, if any.
_Mention = tuple[str, str]


class FlowLayer:
    def __init__(
        self,
        tree: SourceTree,
        settings: Settings,
        modules: Mapping[str, Module],
        memo: Memo,
        words: WordIndex,
        library: Library,
    ) -> None:
        """`tree` is as it was read, and `modules` as they are after the edits so far."""
        self.tree = tree
        self.settings = settings
        self.modules = modules
        self.library = library
        self.memo = memo
        self._words = words
        self._mentions: dict[_Mention, list[Module]] = {}
        self._add_parts()

    def _add_parts(self) -> None:
        self.imports = Imports(self)
        self.unread = UnreadCode(self)
        self.flow = ValueFlow(self)
        self.attributes = Attributes(self)
        self.containers = Containers(self)
        self.classes = Classes(self)
        self.calls = Calls(self)
        self.references = References(self)
        self.lookups = Lookups(self)
        self.uses = Uses(self)
        self.callers = Callers(self)

    def mentioning(self, word: str) -> list[Module]:
        """The modules whose text has this word. Most questions never open the others."""
        self.memo.depend_on((word, ""))
        return self._with_word(word)

    def spelling(self, word: str, pattern: re.Pattern[str]) -> list[Module]:
        """The modules that have the word within a match of one of `spellings`' patterns."""
        mention = word, pattern.pattern
        self.memo.depend_on(mention)
        found = self._mentions.get(mention)
        if found is None:
            self._words.patterns[pattern.pattern] = pattern
            found = [m for m in self._with_word(word) if word in m.finds(pattern)]
            self._mentions[mention] = found
        return found

    def _with_word(self, word: str) -> list[Module]:
        found = self._mentions.get((word, ""))
        if found is None:
            found = self._mentions[word, ""] = self._words.having(word, self.modules)
        return found

    def _after(self, changed: Mapping[str, Module]) -> tuple[Memo, dict[_Mention, list[Module]]]:
        """What outlives an edit, which is taken not to change what other files' imports mean."""
        edited = [*changed.values(), *(self.modules[p] for p in changed if p in self.modules)]
        having = defaultdict(list)
        for module in edited:
            for word in module.words():
                having[word].append(module)

        def is_changed(source: Module | _Mention) -> bool:
            if isinstance(source, Module):
                return source.path in changed
            word, pattern = source
            modules = having.get(word.encode(errors="replace"))
            if not modules or not pattern:
                return bool(modules)
            return any(word in module.finds(self._words.patterns[pattern]) for module in modules)

        mentions = {key: found for key, found in self._mentions.items() if not is_changed(key)}
        return self.memo.after_edit(is_changed), mentions
