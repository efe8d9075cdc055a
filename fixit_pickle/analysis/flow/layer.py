"""A snapshot's files, and the questions about where values go in them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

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


class _Mention(NamedTuple):
    word: str
    pattern: re.Pattern[str] | None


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
        self._spellings: dict[_Mention, list[Module]] = {}
        self._mentions: dict[str, list[Module]] = {}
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

    def _with_word(self, word: str) -> list[Module]:
        if word not in self._mentions:
            self._mentions[word] = self._words.having(word, self.modules)
        return self._mentions[word]

    def _memo_after(self, changed: Mapping[str, Module]) -> Memo:
        """An edit is taken not to change what the imports of other files resolve to."""
        edited = [*changed.values(), *(self.modules[p] for p in changed if p in self.modules)]
        having = defaultdict(list)
        for module in edited:
            for word in module.words():
                having[word].append(module)

        def is_changed(source: Module | _Mention) -> bool:
            if isinstance(source, Module):
                return source.path in changed
            word, pattern = source
            modules = having.get(word.encode(errors="replace"), ())
            return any(not pattern or word in module.finds(pattern) for module in modules)

        return self.memo.after_edit(is_changed)
