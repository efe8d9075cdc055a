"""One reviewable rewrite, and its message."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import printable
from .diagnostic import Diagnostic

TRAILER = "Fixit-Pickle-Rule"
_WIDTH = 72


class Change(NamedTuple):
    """One fix, and the findings that it answers."""

    description: str
    fixed: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class Commit:
    rule: str
    subject: str
    changes: tuple[Change, ...]
    # The bytes of each file that it edits, before and after. A new file has no `before`.
    before: Mapping[str, bytes]
    after: Mapping[str, bytes]
    # How a run failed without it.
    failures: tuple[str, ...] = ()

    @property
    def added(self) -> list[str]:
        return [path for path in self.after if path not in self.before]

    @property
    def fixed(self) -> list[Diagnostic]:
        return [diagnostic for change in self.changes for diagnostic in change.fixed]

    @property
    def message(self) -> str:
        by_description: dict[str, list[Diagnostic]] = {}
        for change in self.changes:
            by_description.setdefault(change.description, []).extend(change.fixed)
        paragraphs = [self.subject, *(_fill(f"A run failed: {each}") for each in self.failures)]
        for description, fixed in by_description.items():
            paragraphs += [*map(_explain, fixed), _fill(description)]
        return self._joined(paragraphs)

    @property
    def message_without_source(self) -> str:
        why = (
            f"`fixit-pickle rules {self.rule}` says what failed and why. The findings are left "
            "out, since they quote source that a git filter may keep out of commits."
        )
        return self._joined([self.subject, _fill(why)])

    def _joined(self, paragraphs: list[str]) -> str:
        lines = "\n\n".join([*paragraphs, f"{TRAILER}: {self.rule}"]).split("\n")
        return "".join(f"{printable(line)}\n" for line in lines)


def subject_for(start: str, paths: list[str]) -> str:
    where = printable(paths[0]) if len(paths) == 1 else f"{len(paths)} files"
    if len(f"{start} in {where}") > _WIDTH:
        where = where.rpartition("/")[2]
    return f"{start} in {where}"


def _explain(diagnostic: Diagnostic) -> str:
    steps = [_fill(f"{place}: {place.note}", "  - ", "    ") for place in diagnostic.evidence]
    return "\n".join([_fill(f"{diagnostic.place}: {diagnostic.message}"), *steps])


def _fill(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
