"""Which files have a word. It is shared by the snapshots of a repository, and only grows."""

from collections import defaultdict
from collections.abc import Iterable

from .scopes import Module


class WordIndex:
    def __init__(self, modules: Iterable[Module]) -> None:
        self._paths: dict[bytes, list[str]] = defaultdict(list)
        self._order: dict[str, int] = {}
        for module in modules:
            self._order[module.path] = len(self._order)
            paths, path = self._paths, module.path
            for word in module.words:
                paths[word].append(path)

    def add(self, module: Module, earlier: Module | None) -> None:
        self._order.setdefault(module.path, len(self._order))
        for word in module.words - (earlier.words if earlier else frozenset()):
            self._paths[word] = sorted(
                {*self._paths[word], module.path}, key=self._order.__getitem__
            )

    def candidates(self, word: bytes) -> list[str]:
        """In the order of the files. It may name one that has lost the word since."""
        return self._paths.get(word, [])
