"""What is known of libraries, as data. Names are canonical: see `names.ALIASES`."""

import re
import sys
from functools import cache

from ...source.settings import Settings
from . import framework_calls, standard_calls
from .boundaries import Boundary, Kind, Slot
from .calls import FORGETS, UNKNOWN_CALL, LibraryCall, Makes, Table
from .handles import HANDLE_FAMILIES, HANDLES, TEAM_HANDLE, VARIANTS
from .names import ALIASES


@cache
def built_in_table() -> tuple[Table, Table]:
    """The entries by name, and those by pattern."""
    calls = standard_calls.CALLS | framework_calls.CALLS
    for name, handle in HANDLES.items():
        calls[name] = calls.get(name, FORGETS)._replace(handle=handle)
    calls |= {name: FORGETS._replace(variant=variant) for name, variant in VARIANTS.items()}
    handles = {pattern: FORGETS._replace(handle=h) for pattern, h in HANDLE_FAMILIES.items()}
    return calls, handles | framework_calls.FAMILIES | standard_calls.FAMILIES


class Library:
    """The built-in table, with a team's own entries."""

    def __init__(self, settings: Settings) -> None:
        self._canonical: dict[str, str] = {}
        built_in, self._families = built_in_table()
        self.calls = dict(built_in)
        for name, places in settings.boundaries.items():
            slots = tuple(Slot(p, None) if isinstance(p, int) else Slot(None, p) for p in places)
            self.calls[self.canonical(name)] = LibraryCall(boundary=Boundary(Kind.PROCESS, slots))
        for name in map(self.canonical, settings.handles):
            known = self.calls.get(name, FORGETS)
            self.calls[name] = known._replace(handle=known.handle or TEAM_HANDLE)
        self._found = dict(self.calls)

    def call(self, name: str) -> LibraryCall:
        if name not in self._found:
            top = name.partition(".")[0]
            # Compiling a pattern costs more than a small `check`.
            patterns = (p for p in self._families if top[:2] in p and re.fullmatch(p, name))
            fallback = FORGETS if top in sys.stdlib_module_names else UNKNOWN_CALL
            self._found[name] = self._families.get(next(patterns, ""), fallback)
        return self._found[name]

    def is_dataset(self, name: str) -> bool:
        return self.call(name).makes is Makes.DATASET

    def canonical(self, name: str) -> str:
        """The one spelling under which the tables know a dotted name."""
        if name not in self._canonical:
            head, dot, last = name.rpartition(".")
            joined = self.canonical(head) + dot + last if dot else name
            self._canonical[name] = ALIASES.get(joined, joined)
        return self._canonical[name]

    def object_of(self, name: str) -> str:
        """What the methods of a call's result are named after."""
        return f"{self.call(name).returns or name}()"

    @staticmethod
    def is_of_result(name: str) -> bool:
        """Whether it may be a member of what a call returns, as `get_context().Pool` is."""
        return "(" in name or f"{name.rpartition('.')[0]}.get_context()" in ALIASES

    def spellings(self, name: str) -> set[str]:
        """The last words by which code may refer to a canonical name."""
        names = [name, *(alias for alias, target in ALIASES.items() if target == name)]
        return {each.rpartition(".")[2] for each in names}

    @staticmethod
    @cache
    def packages(top: str) -> set[str]:
        """Code that uses a package has one of these words."""
        others = (a for a, target in ALIASES.items() if target.partition(".")[0] == top)
        return {top, *(each.partition(".")[0] for each in others if top not in each.split("."))}
