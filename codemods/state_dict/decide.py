"""Picks the plainest form of a group's checkpoints that gives back what was saved."""

import ast
import re
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.calls import direct_argument
from fixit_pickle.analysis.flow.imports import helper_in
from fixit_pickle.analysis.flow.placement import Home, place_module
from fixit_pickle.analysis.flow.values import Made, origin
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.library.effects import Effect
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    brief,
    call_of,
    call_taking,
    constant_key,
    dotted,
    last_name,
    parent,
)
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import module_of, where
from fixit_pickle.engine.decision import Declined, decide, if_certain
from fixit_pickle.engine.rule import Fix, Unsafe

from . import edit
from .allowed import names_in
from .contexts import Given, argument_for
from .groups import Group
from .loads import nodes_at, usage_of
from .pairing import Pairing
from .same_model import has_literal_arguments, loads_into_same_average
from .saves import Save

_ONLY_PASSES_ON = re.compile(
    r"(?i)log|print|upload|artifact|copy|save|write|dir|exist|path|^put|stat|chmod"
)
# These make no call of a function that is not seen.
_IS_FOLLOWED = re.compile(r"map|(\w+\.)?(partial|signature|getfullargspec|wraps)")
_BY_HAND = "To migrate it by hand, save `.state_dict()`, and rebuild the object at every load."
_WITH_RECIPE = (
    "The file's form changes: it holds state_dicts and plain data, with the classes and attributes "
    "that give back the very same objects. Each load takes that form, and older files as before. "
    f"A reader elsewhere needs `from_state(torch.load(path))`, from {facts.STATE_MODULE}.py."
)
_STATE_DICT = (
    "The file's form changes to a state_dict, which each load puts into the object that it has at "
    "hand. A reader elsewhere must build the object, and call `load_state_dict(torch.load(path))`."
)


def plan_all(
    project: Project, pairing: Pairing, groups: list[Group]
) -> dict[Group, Fix | Declined]:
    """The groups that need the helper module share it, so they are planned together."""
    plans: dict[Group, Fix | Declined] = {}
    for group in groups:
        if plan := decide(partial(_without_helper, project, pairing, group)):
            plans[group] = plan
    rest = [group for group in groups if group not in plans]
    users = [node for group in rest for node in _sites(group)]
    homes = place_module(
        project, facts.STATE_MODULE, users, lambda m: helper_in(m) == facts.STATE_MODULE
    )
    for family in _sharing_a_copy(rest, homes):
        saves = [save for group in family for save in group.saves]
        holds_data = any(isinstance(each.value, Made) for save in saves for each in save.foreign)
        helper = edit.Helper(homes, names_in(project, saves), holds_data)
        plans |= {group: decide(partial(_with_helper, project, group, helper)) for group in family}
    return plans


def _sharing_a_copy(groups: list[Group], homes: dict[ast.AST, Home]) -> list[list[Group]]:
    """Their copies get one list, so that no save admits what a load would refuse."""
    paths = {group: {homes[n].path for n in _sites(group) if n in homes} for group in groups}
    families: list[list[Group]] = []
    for group in groups:
        tied = [each for each in families if any(paths[group] & paths[other] for other in each)]
        families = [each for each in families if each not in tied]
        families.append([*(other for each in tied for other in each), group])
    return families


def _sites(group: Group) -> list[ast.expr]:
    return [*dict.fromkeys(filter(None, group.saves.values())), *group.load_calls]


def _without_helper(project: Project, pairing: Pairing, group: Group) -> Fix | None:
    """Raises Unsafe if the files must stay as they are."""
    for save, site in group.saves.items():
        if not site or project.calls.argument(save.invocation, facts.SAVE_MODULE).flow:
            reason = "takes its arguments from elsewhere, or has a pickler of its own"
            raise Unsafe(f"Not rewritten: the save at {where(save.node)} {reason}. {_BY_HAND}")
    for save in group.saves:
        if module_of(save.node).source.runs_alone:
            raise Unsafe(f"Not rewritten: the notebook may run without other files. {_BY_HAND}")
        if user := _library_reader(project, save):
            reason = (
                f"its path also goes to `{brief(user.func)}` ({where(user)}), which may read it"
            )
            raise Unsafe(f"Not rewritten: {reason}. {_BY_HAND}", user)
        if reader := pairing.unreadable_reader(save):
            raise Unsafe(
                f"Not rewritten: {reader.path} could not be read, and may load this file. "
                "Repair it, check it out or remove it, and run this again."
            )
    for call in group.load_calls:
        source = module_of(call).source
        is_direct = isinstance(call, ast.Call) and facts.LOAD in project.flow.names(call.func)
        has_pickler = any(k.arg == "pickle_module" for k in getattr(call, "keywords", ()))
        if source.runs_alone or source.read_only or has_pickler or not is_direct:
            reason = f"the load at {where(call)} may read this file, and can't be edited"
            raise Unsafe(f"Not rewritten: {reason}. {_BY_HAND}", call)
    if node := next(_loads_handed_on(project), None):
        reason = f"`torch.load` is handed on at {where(node)}, and may read this file"
        raise Unsafe(f"Not rewritten: {reason}. {_BY_HAND}", node)
    loads = if_certain(partial(loads_into_same_average, project, group))
    if loads or _only_state_dicts_are_expected(pairing, group):
        saved = dict.fromkeys(filter(None, group.saves.values()))
        return Fix(_STATE_DICT, partial(edit.use_state_dicts, list(saved), loads or []))
    return None


def _loads_handed_on(project: Project) -> Iterator[ast.expr]:
    """As in `pool.map(torch.load, paths)`. A dataset's `loader` reads samples."""
    for node in project.references.of_library(facts.LOAD):
        taker = call_taking(node)
        if not taker or getattr(parent(node), "arg", "") == "loader":
            continue
        is_own = any(map(project.calls.target_of, project.flow.values(taker.func)))
        if not is_own and not _IS_FOLLOWED.fullmatch(dotted(taker.func) or ""):
            yield node


def _library_reader(project: Project, save: Save) -> ast.Call | None:
    """A call of unknown effect that gets the very path, and would meet the new form."""
    path = direct_argument(save.invocation, facts.SAVE_PATH)
    pending: list[Given] = [(path.node, save.invocation.frame)] if path else []
    for node, frame in pending:
        sources: list[ast.AST] = [*bindings_of(node)] if isinstance(node, ast.Name) else []
        reads = [
            use.node for each in sources for use in project.uses.of(each).so_far if not use.inside
        ]
        if isinstance(node, ast.Attribute):
            reads += (
                n for n in module_of(node).index.attributes[node.attr] if dotted(n) == dotted(node)
            )
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            calls = (call for scope in module_of(node).index.scopes for call in scope.calls)
            reads += (a for call in calls for a in call.args if constant_key(a) == node.value)
        for call in filter(None, map(call_taking, reads)):
            if Effect.UNKNOWN in project.effects.of_library_call(call):
                if not _ONLY_PASSES_ON.search(last_name(call.func)):
                    return call
        passed = (
            argument_for(project, each, frame) for each in sources if isinstance(each, ast.arg)
        )
        pending += [each for each in passed if each and each not in pending]
    return None


def _only_state_dicts_are_expected(pairing: Pairing, group: Group) -> bool:
    """The loads have been migrated by hand, and the save was forgotten."""
    for save, site in group.saves.items():
        if not isinstance(site, ast.Name) or [e.keys for e in save.entries] != [()] or save.others:
            return False
    takers = (call_taking(call) for call in group.load_calls)
    is_evident = all(any(p.is_evident for p in pairing.pairs_of[e]) for e in group.loads)
    return (
        bool(group.loads)
        and is_evident
        and all(t and last_name(t.func) == "load_state_dict" for t in takers)
    )


def _with_helper(project: Project, group: Group, helper: edit.Helper) -> Fix:
    for node in _sites(group):
        if node not in helper.homes:
            raise Unsafe(
                f"Not rewritten: there is no folder from which {module_of(node).path} could "
                f"surely import a new {facts.STATE_MODULE}.py. {_BY_HAND}",
                node,
            )
    is_bare: dict[ast.expr, bool] = {}
    for save, site in group.saves.items():
        _require_restorable(project, group, save)
        assert site
        is_bare[site] = is_bare.get(site, True) and _is_always_alike(project, save)
    takers = {call: call_taking(call) for call in group.load_calls}
    loads = [c for c, taker in takers.items() if not taker or last_name(taker.func) != "from_state"]
    return Fix(_WITH_RECIPE, partial(edit.use_helper, is_bare, loads, helper))


def _is_always_alike(project: Project, save: Save) -> bool:
    """Whether a reader elsewhere that builds the model itself gets the one that was saved."""
    check = partial(all, (has_literal_arguments(project, entry) for entry in save.entries))
    return any(entry.role is Role.MODEL for entry in save.entries) and bool(if_certain(check))


def _require_restorable(project: Project, group: Group, save: Save) -> None:
    for entry in save.entries:
        wrappers = {each.node for core in entry.built for each in core.wrappers}
        for made in project.callers.of_library("torch.compile"):
            is_part = ast.Attribute in map(type, getattr(parent(made.node), "targets", ()))
            is_part = is_part and any(
                project.imports.is_loaded_by(module_of(made.node), module_of(each), False)
                for each in (*save.callers, *filter(None, (origin(c.value) for c in entry.built)))
            )
            if made.arguments[1:] and (is_part or made.node in wrappers):
                reason = f"the options of `torch.compile` at {where(made.node)} would be lost"
                raise Unsafe(f"Not rewritten: {reason}. Save the model inside it.", made.node)
        for load in group.loads if entry.role is Role.EMA else ():
            members = usage_of(project, nodes_at(project, load, entry.keys)).members
            for call in (call_of(members[name]) for name in members.keys() & facts.EMA_METHODS):
                if call and not call.args and not call.keywords:
                    reason = f"a loaded average would not know its parameters at {where(call)}"
                    raise Unsafe(f"Not rewritten: {reason}. Pass them in that call.", call)
