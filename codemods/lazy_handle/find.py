"""Finds the handles that get pickled."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from fixit_pickle.analysis.flow.values import External
from fixit_pickle.analysis.library.handles import HANDLES, STANDARD_STREAMS, TIED_MEMBERS
from fixit_pickle.analysis.processes.pickling import Held, Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import assigned_expression, brief, dotted
from fixit_pickle.engine.rule import Finding, Fix

from .reducer import has_reducer, library_findings
from .sites import Sites


def check(project: Project) -> Iterator[Finding]:
    yield from library_findings(project)
    yield from _attribute_findings(project)
    yield from _stream_findings(project)
    groups = [
        group
        for group in Sites(project).groups()
        if group[1:] or not has_reducer(project, group[0].name, group[0].node)
    ]
    if groups:
        from .choose import outcomes

        for sites, outcome in outcomes(project, groups):
            fix, advice = (outcome, None) if isinstance(outcome, Fix) else (None, outcome)
            for site in sites:
                for pickled in site.pickled[:1]:
                    message = _message(pickled, site.handle.title)
                    yield Finding(site.node, message, pickled.steps(), fix, advice, kind=site.name)


def _attribute_findings(project: Project) -> Iterator[Finding]:
    """Attributes that carry a handle which no call in the source makes."""
    seen: set[ast.AST] = set()
    for pickled in project.pickling.all:
        place, value = pickled.place, pickled.value
        if type(value) is External and pickled.held is Held.ATTRIBUTE and place:
            root, _, rest = value.name.partition("().")
            member = rest.rpartition(".")[2]
            if member in TIED_MEMBERS.get(root, ()) and place not in seen:
                seen.add(place)
                message = _message(pickled, f"tied to {HANDLES[root].title}")
                advice = f"Keep the handle itself, look up `.{member}` on use, and run this again."
                yield Finding(place, message, pickled.steps(), advice=advice, kind=value.name)


def _stream_findings(project: Project) -> Iterator[Finding]:
    found: dict[ast.expr, Pickled] = {}
    for pickled in project.pickling.to_workers():
        if pickled.place and getattr(pickled.value, "name", "") in STANDARD_STREAMS:
            if isinstance(given := assigned_expression(pickled.place) or pickled.place, ast.expr):
                found.setdefault(given, pickled)
    for node, pickled in found.items():
        from .choose import fixes_for
        from .sending import Sending

        finding = Finding(
            node, _message(pickled, "a standard stream"), pickled.steps(), kind="stream"
        )
        if dotted(node) in STANDARD_STREAMS:
            yield replace(
                finding, fix=next(fixes_for(project, [[Sending(node, "standard_stream")]]))
            )
        else:
            yield replace(finding, advice="Look it up in `sys` where it is used.")


def _message(pickled: Pickled, title: str) -> str:
    attribute = pickled.nearest_attribute()
    if not attribute or not attribute.place:
        return f"{title[0].upper()}{title[1:]} cannot be pickled."
    verb = "is" if pickled.held is Held.ATTRIBUTE else "holds"
    return f"`{brief(attribute.place)}` {verb} {title}, which cannot be pickled."
