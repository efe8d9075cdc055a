"""What became of one repository: an item of `repos` in report.json."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypedDict

from .credentials import scrubbed
from .files import replacing
from .repository import Repository

Status = Literal["changed", "manual", "clean", "skipped", "failed"]
Push = Literal["pushed", "updated", "unchanged", "held", "declined", "merged", "deferred"]
# As in `check --format json`.
Finding = dict[str, Any]


class Rewrite(TypedDict):
    """One commit."""

    rule: str
    subject: str
    paths: list[str]
    descriptions: list[str]
    findings: list[Finding]


class SkippedFile(TypedDict):
    path: str
    reason: str


class PullRequestLink(TypedDict):
    number: int
    url: str
    state: str


@dataclass
class Entry:
    name: str
    source: str
    url: str
    status: Status
    # Why it was skipped, or how it failed.
    reason: str | None = None
    base_branch: str | None = None
    base: str | None = None
    branch: str | None = None
    head: str | None = None
    # Both are relative to the work folder.
    clone: str | None = None
    patch: str | None = None
    push: Push | None = None
    pull_request: PullRequestLink | None = None
    rewrites: list[Rewrite] = field(default_factory=list)
    left: list[Finding] = field(default_factory=list)
    skipped: list[SkippedFile] = field(default_factory=list)
    diff: str = ""

    @classmethod
    def of(cls, repository: Repository, status: Status, reason: str | None = None) -> "Entry":
        reason = reason and scrubbed(reason)
        return cls(repository.name, repository.source, repository.shown_url, status, reason)

    @property
    def fixed(self) -> list[Finding]:
        return [finding for rewrite in self.rewrites for finding in rewrite["findings"]]

    def to_json(self) -> str:
        return json.dumps(vars(self))


def place(finding: Finding) -> str:
    cell = f"cell {finding['cell']}:" if finding.get("cell") else ""
    return f"{finding['path']}:{cell}{finding['line']}"


class Entries:
    """A run's entries, in the order of its sources. On disk, so that memory stays flat."""

    def __init__(self, folder: Path, repositories: Sequence[Repository]) -> None:
        self._folder = folder
        self._repositories = repositories
        self._finished: set[str] = set()

    def __setitem__(self, repository: Repository, entry: Entry) -> None:
        with replacing(self._file(repository)) as file:
            file.write(entry.to_json().encode())
        self._finished.add(repository.key)

    def __getitem__(self, repository: Repository) -> Entry:
        if repository.key not in self._finished:
            return Entry.of(repository, "failed", "the run was stopped before it was done")
        return Entry(**json.loads(self._file(repository).read_bytes()))

    def __iter__(self) -> Iterator[Entry]:
        return (self[repository] for repository in self._repositories)

    def _file(self, repository: Repository) -> Path:
        return self._folder / f"{repository.key}.json"
