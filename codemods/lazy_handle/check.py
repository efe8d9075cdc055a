"""Finds the pickled handles, and picks for each the smallest rewrite that is safe."""

from collections.abc import Iterator

from fixit_pickle.analysis.pickling import Held
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.scopes import Module, module_of
from fixit_pickle.analysis.syntax import brief
from fixit_pickle.engine.rule import Finding, Fix

from .layout import Declined, Layout, lay_out
from .obstacles import obstacle
from .reducer import has_reducer, library_findings
from .rewrite import Rewrite
from .sites import Site, Sites


def check(project: Project) -> Iterator[Finding]:
    yield from library_findings(project)
    groups = []
    for group in Sites(project).groups():
        if len(group) == 1 and has_reducer(project, group[0].name, group[0].node):
            continue
        if advice := obstacle(group):
            yield from _findings(group, advice=advice)
        else:
            groups.append(group)
    laid_out, declined = _lay_out_all(project, groups)
    for group, advice in declined:
        yield from _findings(group, advice=advice)
    for layouts in _by_file(laid_out):
        yield from _findings([layout.site for layout in layouts], _fix(project, layouts))


def _lay_out_all(
    project: Project, groups: list[list[Site]]
) -> tuple[list[list[Layout]], list[tuple[list[Site], str]]]:
    """A layout counts on the other handles being rewritten, so one refusal starts over."""
    everything = [site for group in groups for site in group]
    laid_out = []
    for group in groups:
        try:
            laid_out.append(lay_out(project, group, everything))
        except Declined as reason:
            rest, declined = _lay_out_all(project, [each for each in groups if each is not group])
            return rest, [(group, str(reason)), *declined]
    return laid_out, []


def _by_file(groups: list[list[Layout]]) -> list[list[Layout]]:
    """The handles of one file share their helper classes, and so one fix."""
    sets: list[tuple[set[Module], list[Layout]]] = []
    for layouts in groups:
        modules = {module_of(layout.site.node) for layout in layouts}
        tied = [each for each in sets if each[0] & modules]
        sets = [each for each in sets if not each[0] & modules]
        earlier = [layout for _, others in tied for layout in others]
        sets.append((modules.union(*(each[0] for each in tied)), earlier + layouts))
    return [layouts for _, layouts in sets]


def _fix(project: Project, layouts: list[Layout]) -> Fix:
    sentences = ["Only what is needed to open it is pickled now, and each process opens its own."]
    names = dict.fromkeys(f"`{a.name}`" for each in layouts for a in each.stores.values())
    if names:
        sentences.append(f"A property keeps the old name: {', '.join(names)}.")
    if any(layout.is_stand_in for layout in layouts):
        sentences.append("Where no property fits, a stand-in forwards to the open handle.")
    return Fix(" ".join(sentences), lambda editor: Rewrite(project, layouts, editor).run())


def _findings(
    sites: list[Site], fix: Fix | None = None, advice: str | None = None
) -> Iterator[Finding]:
    for site in sites:
        if site.pickled:
            yield Finding(site.node, _message(site), site.pickled[0].steps(), fix, advice)


def _message(site: Site) -> str:
    pickled = site.pickled[0]
    attribute = pickled.nearest_attribute()
    if not attribute or not attribute.place:
        return f"{site.handle.title} cannot be pickled"
    verb = "is" if pickled.held is Held.ATTRIBUTE else "holds"
    return f"`{brief(attribute.place)}` {verb} {site.handle.title}, which cannot be pickled"
