"""A run in figures and in words, for the page and the terminal alike."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...errors import counted
from ..entry import Entry, Push, Status

STATUS_WORDS: dict[Status, str] = {
    "changed": "with rewrites",
    "manual": "for a person",
    "clean": "clean",
    "skipped": "skipped",
    "failed": "failed",
}
PUSH_WORDS: dict[Push, str] = {
    "pushed": "pushed",
    "updated": "branch updated",
    "unchanged": "already pushed",
    "held": "not pushed: the branch has someone else's commits",
    "declined": "declined",
    "merged": "merged earlier",
    "deferred": "waiting, past --limit",
}


@dataclass
class Totals:
    statuses: Counter[Status] = field(default_factory=Counter)
    pushes: Counter[Push] = field(default_factory=Counter)
    # By rule: findings rewritten, findings left, and repositories that have either.
    fixed: Counter[str] = field(default_factory=Counter)
    left: Counter[str] = field(default_factory=Counter)
    affected: Counter[str] = field(default_factory=Counter)
    open_pull_requests: int = 0
    skipped_files: int = 0

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "Totals":
        totals = cls()
        for entry in entries:
            totals.statuses[entry.status] += 1
            totals.pushes.update([entry.push] if entry.push else [])
            totals.fixed.update(finding["rule"] for finding in entry.fixed)
            totals.left.update(finding["rule"] for finding in entry.left)
            totals.affected.update({finding["rule"] for finding in [*entry.fixed, *entry.left]})
            totals.skipped_files += len(entry.skipped)
            if entry.pull_request and entry.pull_request["state"] == "open":
                totals.open_pull_requests += 1
        return totals

    def text(self) -> str:
        repositories = counted(self.statuses.total(), "repository", "repositories")
        parts = [f"{n} {word}" for key, word in STATUS_WORDS.items() if (n := self.statuses[key])]
        lines = [
            f"{repositories}: {', '.join(parts)}.",
            f"Findings: {self.fixed.total()} with a rewrite, {self.left.total()} for a person.",
        ]
        if self.skipped_files:
            lines.append(
                f"Not analysed: {counted(self.skipped_files, 'file')}, named in the report."
            )
        if self.pushes:
            parts = [f"{n} {word}" for key, word in PUSH_WORDS.items() if (n := self.pushes[key])]
            lines.append(f"Branches: {'; '.join(parts)}.")
        if self.open_pull_requests:
            lines.append(f"Open pull requests: {self.open_pull_requests}.")
        return "\n".join(lines)


def one_line(entry: Entry) -> str:
    if entry.reason:
        return f"{entry.name}: {entry.status}: {entry.reason}"
    parts = [
        counted(len(entry.rewrites), "rewrite") if entry.rewrites else "",
        f"{len(entry.left)} left" if entry.left else "",
        f"{counted(len(entry.skipped), 'file')} not analysed" if entry.skipped else "",
        PUSH_WORDS[entry.push] if entry.push else "",
        entry.pull_request["url"] if entry.pull_request else "",
    ]
    return f"{entry.name}: {', '.join(filter(None, parts)) or 'clean'}"
