"""What is known of libraries, as data. Names are canonical: see `names.ALIASES`."""

from ...source.settings import Settings
from .boundaries import BOUNDARIES, Boundary, Kind, Slot
from .names import ALIASES


class Library:
    """The built-in tables, with a team's own additions."""

    def __init__(self, settings: Settings) -> None:
        self._canonical: dict[str, str] = {}
        self.boundaries = dict(BOUNDARIES)
        for name, places in settings.boundaries.items():
            slots = tuple(Slot(p, None) if isinstance(p, int) else Slot(None, p) for p in places)
            self.boundaries[self.canonical(name)] = Boundary(Kind.PROCESS, slots)
        self.extra_handles = frozenset(map(self.canonical, settings.handles))

    def canonical(self, name: str) -> str:
        """The one spelling under which the tables know a dotted name."""
        if name not in self._canonical:
            head, dot, last = name.rpartition(".")
            joined = self.canonical(head) + dot + last if dot else name
            self._canonical[name] = ALIASES.get(joined, joined)
        return self._canonical[name]

    def spellings(self, name: str) -> set[str]:
        """The last words by which code may refer to a canonical name."""
        names = [name, *(alias for alias, target in ALIASES.items() if target == name)]
        return {each.rpartition(".")[2] for each in names}
