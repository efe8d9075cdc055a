"""Finds the pickled handles, and picks for each the smallest rewrite that is safe."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import External, Value, origin
from fixit_pickle.analysis.library.handles import HANDLES, TIED_MEMBERS
from fixit_pickle.analysis.processes.pickling import Held, Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import brief
from fixit_pickle.analysis.syntax.scopes import Module, Scope, module_of
from fixit_pickle.engine.decision import Declined, decide, if_certain
from fixit_pickle.engine.rule import Finding, Fix, Unsafe

from .decide import helpers_for, plan_for
from .edit import write
from .layout import Layout, lay_out
from .leave_out import Omission, add_getstate, reopened_on_demand, unused_later
from .lookups import collected_members
from .obstacles import obstacle
from .reducer import has_reducer, library_findings
from .sites import Site, Sites

_LEFT_OUT = (
    "`__getstate__` leaves the handle out of the pickle. No worker misses it: either only the "
    "constructor reads it, or the class opens it on demand."
)


def check(project: Project) -> Iterator[Finding]:
    yield from library_findings(project)
    yield from _attribute_findings(project)
    left_out: dict[Scope, list[tuple[list[Site], Omission]]] = {}
    reopened = []
    for group in Sites(project).groups():
        if len(group) == 1 and has_reducer(project, group[0].name, group[0].node):
            continue
        plan = decide(partial(_plan, project, group))
        if isinstance(plan, Declined):
            yield from _findings(group, advice=plan.advice)
        elif plan:
            left_out.setdefault(plan.cls, []).append((group, plan))
        else:
            reopened.append(group)
    for pairs in left_out.values():
        fix = Fix(_LEFT_OUT, partial(add_getstate, project, [each for _, each in pairs]))
        yield from _findings([site for group, _ in pairs for site in group], fix)
    laid_out, declined = _lay_out_all(project, reopened)
    for group, advice in declined:
        yield from _findings(group, advice=advice)
    helpers = helpers_for(project, [layout for layouts in laid_out for layout in layouts])
    for layouts in _by_file(laid_out):
        sites, outcome = (
            [e.site for e in layouts],
            decide(partial(plan_for, project, layouts, helpers)),
        )
        if isinstance(outcome, Declined):
            yield from _findings(sites, advice=outcome.advice)
        else:
            yield from _findings(sites, Fix(_description(layouts), partial(write, outcome)))


def _plan(project: Project, group: list[Site]) -> Omission | None:
    """None if each process is to open its own."""
    if dropped := if_certain(partial(unused_later, project, group)):
        return dropped
    if advice := obstacle(group):
        raise Unsafe(advice)
    return if_certain(partial(reopened_on_demand, project, group))


def _lay_out_all(
    project: Project, groups: list[list[Site]]
) -> tuple[list[list[Layout]], list[tuple[list[Site], str]]]:
    """A layout counts on the other handles being rewritten, so one refusal starts over."""
    everything = [site for group in groups for site in group]
    laid_out = []
    for group in groups:
        layouts = decide(partial(lay_out, project, group, everything))
        if isinstance(layouts, Declined):
            rest, declined = _lay_out_all(project, [each for each in groups if each is not group])
            return rest, [(group, layouts.advice), *declined]
        laid_out.append(layouts)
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


def _description(layouts: list[Layout]) -> str:
    sentences = ["Only what is needed to open it is pickled now, and each process opens its own."]
    names = dict.fromkeys(f"`{a.name}`" for each in layouts for a in each.stores.values())
    if names:
        sentences.append(f"A property keeps the old name: {', '.join(names)}.")
    if any(layout.is_stand_in for layout in layouts):
        sentences.append("Where no property fits, a stand-in forwards to the open handle.")
    return " ".join(sentences)


def _findings(
    sites: list[Site], fix: Fix | None = None, advice: str | None = None
) -> Iterator[Finding]:
    for site in sites:
        for pickled in site.pickled[:1]:
            message = _message(pickled, site.handle.title)
            yield Finding(site.node, message, pickled.steps(), fix, advice, kind=site.name)


def _attribute_findings(project: Project) -> Iterator[Finding]:
    """Attributes that carry a handle which no call in the source makes."""
    seen: set[ast.AST] = set()
    for pickled in project.pickling.all:
        place = pickled.place
        if pickled.held is Held.ATTRIBUTE and place and place not in seen:
            if found := _carried_handle(project, pickled.value):
                seen.add(place)
                message, kind = _message(pickled, found[0]), getattr(pickled.value, "name", "h5py")
                yield Finding(place, message, pickled.steps(), advice=found[1], kind=kind)


def _carried_handle(project: Project, value: Value) -> tuple[str, str] | None:
    """What it is, and the advice."""
    if isinstance(value, External):
        root, _, rest = value.name.partition("().")
        if (member := rest.rpartition(".")[2]) in TIED_MEMBERS.get(root, ()):
            advice = f"Keep the handle itself, look up `.{member}` on use, and run this again."
            return f"tied to {HANDLES[root].title}", advice
    elif project.mentioning("h5py") and (group := collected_members(project, origin(value))):
        name = brief(group)
        advice = f"Index the group, as in `{name}[key] for key in {name}`, and run this again."
        return "a collection of h5py members", advice
    return None


def _message(pickled: Pickled, title: str) -> str:
    attribute = pickled.nearest_attribute()
    if not attribute or not attribute.place:
        return f"{title[0].upper()}{title[1:]} cannot be pickled."
    verb = "is" if pickled.held is Held.ATTRIBUTE else "holds"
    return f"`{brief(attribute.place)}` {verb} {title}, which cannot be pickled."
