"""Which files have a word. It is shared by the snapshots of a repository, and only grows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from .scopes import Module


class WordIndex:
    def __init__(self, modules: Iterable[Module]) -> None:
        self._paths: dict[bytes, list[str]] = defaultdict(list)
        self._order: dict[str, int] = {}
        self._edited: set[str] = set()
        # Those that words were looked for with, by their text, which is much quicker to hash.
        self.patterns: dict[str, re.Pattern[str]] = {}
        for module in modules:
            self._order[module.path] = len(self._order)
            paths, path = self._paths, module.path
            for word in module.words():
                paths[word].append(path)

    def add(self, module: Module, earlier: Module | None) -> None:
        self._edited.add(module.path)
        self._order.setdefault(module.path, len(self._order))
        for word in module.words() - (earlier.words() if earlier else set()):
            self._paths[word] = sorted(
                {*self._paths[word], module.path}, key=self._order.__getitem__
            )

    def having(self, word: str, modules: Mapping[str, Module]) -> list[Module]:
        """Those of one snapshot's modules, in the order of the files."""
        paths = self._paths.get(word.encode(errors="replace"), ())
        found = list(filter(None, map(modules.get, paths)))
        if self._edited.isdisjoint(paths):
            return found
        return [each for each in found if each.path not in self._edited or each.mentions(word)]
