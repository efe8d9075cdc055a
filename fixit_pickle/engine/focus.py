"""Rules that answer only what a run has shown."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from ..analysis.processes.sightings import Evidence
from ..analysis.project import Project
from .rule import Finding, Rule


class Focus(NamedTuple):
    evidence: Evidence
    # Is given the rule's name too.
    wants: Callable[[Project, str, Finding], bool]

    def narrowed(self, rule: Rule) -> Rule:
        def check(project: Project) -> Iterable[Finding]:
            return (each for each in rule.check(project) if self.wants(project, rule.name, each))

        return replace(rule, check=check)
