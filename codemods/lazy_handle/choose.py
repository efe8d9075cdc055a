"""Picks for each pickled handle the smallest rewrite that is safe."""

from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.library.handles import OBJECTS_MODULE, Family
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.scopes import Module, Scope, module_of
from fixit_pickle.engine.decision import Declined, decide, if_certain
from fixit_pickle.engine.rule import Fix, Unsafe

from ..carrying.decide import helper_homes
from .decide import helpers_for, plan_for
from .edit import write
from .layout import Layout, lay_out
from .leave_out import Omission, add_getstate, reopened_on_demand, unused_by_workers, unused_later
from .obstacles import is_shared_for_writing, obstacle
from .position import second_holder
from .sending import DESCRIPTIONS, Sending, left_behind, made_in_worker, shared_as_it_is
from .sending_edit import send
from .sites import Site

_LEFT_OUT = (
    "`__getstate__` leaves the handle out of the pickle. No worker misses it: either none reads "
    "it, or the class opens it on demand."
)


def outcomes(project: Project, groups: list[list[Site]]) -> Iterator[tuple[list[Site], Fix | str]]:
    """The sites that share a fix, or a reason why there is none."""
    left_out: dict[Scope, list[tuple[list[Site], Omission]]] = {}
    reopened, sent = [], []
    for group in groups:
        plan = decide(partial(_plan, project, group))
        if isinstance(plan, Declined):
            yield group, plan.advice
        elif isinstance(plan, list):
            sent.append((group, plan))
        elif plan:
            left_out.setdefault(plan.cls, []).append((group, plan))
        else:
            reopened.append(group)
    for pairs in left_out.values():
        fix = Fix(_LEFT_OUT, partial(add_getstate, project, [each for _, each in pairs]))
        yield [site for group, _ in pairs for site in group], fix
    laid_out, declined = _lay_out_all(project, reopened)
    for group, advice in declined:
        if isinstance(dropped := decide(partial(left_behind, project, group)), list):
            sent.append((group, dropped))
        else:
            yield group, advice
    yield from zip(
        (group for group, _ in sent), fixes_for(project, [each for _, each in sent]), strict=True
    )
    helpers = helpers_for(project, [layout for layouts in laid_out for layout in layouts])
    for layouts in _by_file(laid_out):
        sites, outcome = (
            [e.site for e in layouts],
            decide(partial(plan_for, project, layouts, helpers)),
        )
        if isinstance(outcome, Declined):
            yield sites, outcome.advice
        else:
            yield sites, Fix(_description(layouts), partial(write, outcome))


def fixes_for(project: Project, plans: list[list[Sending]]) -> Iterator[Fix]:
    nodes = [each.node for plan in plans for each in plan]
    homes = helper_homes(project, nodes, OBJECTS_MODULE) if nodes else {}
    return (Fix(DESCRIPTIONS[plan[0].function], partial(send, plan, homes)) for plan in plans)


def _plan(project: Project, group: list[Site]) -> Omission | list[Sending] | None:
    """None if each process is to open its own."""
    for site in group:
        kept = watched(partial(second_holder, site)).so_far
        if kept and kept.action == "fileno":
            raise Unsafe(f"`{kept.code}` means nothing in a spawned worker. Call it on each use.")
    if dropped := if_certain(partial(unused_later, project, group)):
        return dropped
    is_repeated = group[0].handle.family in (Family.AGAIN, Family.COPY)
    found = watched(partial(obstacle, group))
    if is_repeated or found.so_far or found.gap:
        if isinstance(omitted := decide(partial(unused_by_workers, project, group)), Omission):
            return omitted
    if found.so_far or found.gap:
        if isinstance(left := decide(partial(left_behind, project, group)), list):
            return left
    if shared := if_certain(partial(shared_as_it_is, group)):
        return shared
    if (found.so_far or found.gap) and is_shared_for_writing(group):
        return [Sending(group[0].node, "made_again")]
    if advice := found.everywhere():
        raise Unsafe(advice)
    if is_repeated:
        return made_in_worker(group)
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
