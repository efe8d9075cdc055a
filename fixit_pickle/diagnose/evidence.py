"""From the problems of a run to what the rules are told, and the findings that answer them."""

import linecache
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ..analysis.library.boundaries import Kind as Destination
from ..analysis.processes.sightings import Evidence, Seen, Sighting
from ..analysis.project import Project
from ..analysis.syntax.nodes import last_name
from ..analysis.syntax.scopes import module_of
from ..engine.focus import Focus
from ..engine.rule import Finding, Severity
from .problems import Culprit, Kind, Line, Problem

_IN_WORKERS = (Kind.MISSING_GLOBAL, Kind.WORKER_ERROR, Kind.UNPICKLING_FAILED)
_AT_IMPORT = (Kind.MISSING_GUARD, Kind.IMPORT_FAILED)
_FILES = {"torch.save": Destination.CHECKPOINT, "pickle.dump": Destination.PICKLE}
# They cure no failure.
_NEVER = ("worker-count", "lost-trail")


def focuses(problems: Sequence[Problem], command: Sequence[str]) -> Iterator[Focus]:
    """Ever wider ones, each for when those before it lead to no edit."""
    linecache.clearcache()
    sightings = frozenset(
        Sighting(what, path, linecache.getline(str(path), line.line).strip())
        for problem in problems
        for what, line in _lines_of(problem)
        if line and (path := Path(line.path).resolve())
    )
    culprits = [each for problem in problems for each in problem.culprits]
    paths = frozenset(
        tuple(link.attribute for link in each.links if link.attribute)
        for each in culprits
        if not _is_definition(each)
    )
    kinds = (_FILES.get(p.boundary, Destination.PROCESS) for p in problems if p.boundary)
    is_loader = any(each.boundary == "DataLoader" for each in problems)
    kind = Destination.LOADER if is_loader else next(kinds, Destination.PROCESS)
    evidence = Evidence(sightings, paths, kind)
    names = {each.name for each in problems if each.name}
    yield Focus(evidence, partial(_is_the_culprit, names))
    yield Focus(evidence, _is_on_the_way)
    words = (word for part in command for word in (part, *part.split()) if word.endswith(".py"))
    scripts = {each.path for each in sightings} | {Path(word).resolve() for word in words}
    yield Focus(evidence, partial(_may_fail_unseen, scripts))


def _is_definition(culprit: Culprit) -> bool:
    return bool(culprit.defined) and culprit.fault.rule in ("local-callable", "spawn-hazard")


def _lines_of(problem: Problem) -> Iterator[tuple[Seen, Line | None]]:
    if problem.kind in _AT_IMPORT:
        yield Seen.START, problem.place
    elif problem.kind in _IN_WORKERS:
        yield from ((Seen.IN_WORKER, line) for line in problem.stack)
        yield Seen.GLOBAL, problem.assigned
    else:
        yield from ((Seen.SENDING, line) for line in (problem.built, *problem.stack))
    for culprit in problem.culprits:
        yield from ((Seen.HOLDER, link.defined) for link in culprit.links)
        if _is_definition(culprit):
            yield Seen.DEFINITION, culprit.defined
        else:
            yield Seen.STORE, culprit.assigned or culprit.defined


def _is_the_culprit(names: set[str], project: Project, rule: str, finding: Finding) -> bool:
    seen, nodes = project.sightings.has_seen, [finding.node, *(s.node for s in finding.evidence)]
    if rule == "main-guard":
        body = module_of(finding.node).source.tree.body
        return any(seen(statement, Seen.START) for statement in body)
    if rule == "local-callable":
        return seen(finding.node, Seen.DEFINITION) or getattr(finding.node, "name", "") in names
    if rule == "spawn-hazard":
        return seen(finding.node, Seen.GLOBAL, Seen.DEFINITION)
    attributes = {name for path in project.evidence.paths for name in path}
    return rule in ("lazy-handle", "stored-value") and any(
        seen(node, Seen.STORE) or (last_name(node) in attributes and _is_only(project, node))
        for node in nodes
    )


def _is_only(project: Project, store: object) -> bool:
    """Whether no other code sets an attribute of that name."""
    return project.references.attribute_stores(getattr(store, "attr", "")) == [store]


def _is_on_the_way(project: Project, rule: str, finding: Finding) -> bool:
    nodes = [finding.node, *(step.node for step in finding.evidence)]
    places = (Seen.SENDING, Seen.IN_WORKER, Seen.STORE)
    return rule not in _NEVER and any(project.sightings.has_seen(each, *places) for each in nodes)


def _may_fail_unseen(scripts: set[Path], project: Project, rule: str, finding: Finding) -> bool:
    """A stale global or a clash at import shows, if at all, far from its cause."""
    if rule not in ("spawn-hazard", "main-guard", "async-keyword"):
        return False
    run = (m for m in project.modules.values() if project.tree.root / m.path in scripts)
    return finding.severity is not Severity.ADVICE and any(
        project.imports.is_loaded_by(module_of(finding.node), script) for script in run
    )
