"""Whether building an object and loading its state_dict gives what the pickle gave."""

import ast

from fixit_pickle.analysis.flow.values import Frame
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    COMPREHENSIONS,
    LOOPS,
    ancestors,
    brief,
    contains,
    dotted,
    last_name,
    parent,
    start,
)
from fixit_pickle.analysis.syntax.scopes import module_of, scope_of

from .chance import draws_elsewhere, is_seeded, require_registered, require_repeatable
from .groups import Read
from .objects import Decline, where
from .recipes import Recipe
from .sizes import silent_use

_BROAD = {"RuntimeError", "Exception", "BaseException"}


def require_faithful(project: Project, recipe: Recipe, read: Read, is_reused: bool) -> list[str]:
    """Returns the run-time arguments that a wrong file would be caught by."""
    is_one_of_many = _runs_repeatedly(project, recipe.call, recipe.frame)
    is_the_very_one = is_reused and read.is_read_back and not is_one_of_many
    for change in recipe.late_changes if is_the_very_one else recipe.changes:
        raise Decline(str(change), change.node)
    if read.role is not Role.MODEL:
        return []
    require_registered(project, recipe.workings)
    if is_the_very_one:
        return []
    require_repeatable(project, recipe.workings)
    for effect in recipe.workings.effects:
        if isinstance(effect, ast.Call) and not _is_output(project, effect, recipe):
            what = f"its constructor calls `{brief(effect.func)}` ({where(effect)})"
            raise Decline(f"{what}, which may give something else in another run", effect)
    sizes = []
    for node in recipe.workings.inputs:
        if is_one_of_many and not _is_command_line(project, node):
            what = f"it is built several times, from `{_shown(node)}` ({where(node)})"
            raise Decline(f"{what}, and a state_dict doesn't say which one was saved", node)
        if _is_reassigned(project, node):
            what = f"it is built from `{_shown(node)}` ({where(node)})"
            raise Decline(f"{what}, which the program also changes", node)
        if read.is_read_back and not is_one_of_many:
            continue
        if use := silent_use(project, [node]):
            raise Decline(
                f"it is built from `{_shown(node)}` ({where(node)}), which is chosen at run "
                "time; weights that were trained with another value would load without "
                "complaint",
                use,
            )
        places = (read.node, *(load.nodes[-1] for load in read.loads))
        for handler in filter(None, (_swallowing_handler(project, each) for each in places)):
            raise Decline(
                f"it is built from `{_shown(node)}` ({where(node)}); a file of another size "
                f"would no longer load, and the `except` at {where(handler)} would hide that",
                handler,
            )
        sizes.append(_shown(node))
    return sizes


def _swallowing_handler(project: Project, node: ast.AST, depth: int = 4) -> ast.AST | None:
    """What would catch the RuntimeError of load_state_dict, and go on without the weights."""
    for owner in ancestors(node):
        if isinstance(owner, ast.Try) and any(contains(each, node) for each in owner.body):
            for handler in owner.handlers:
                caught = set(map(last_name, ast.walk(handler.type))) if handler.type else _BROAD
                if caught & _BROAD and not isinstance(handler.body[-1], ast.Raise):
                    return handler
    function = scope_of(node).function
    sites = project.callers.of(function) if function and depth else []
    return next(
        filter(None, (_swallowing_handler(project, s.node, depth - 1) for s in sites)), None
    )


def _runs_repeatedly(project: Project, node: ast.AST, frame: Frame | None, depth: int = 4) -> bool:
    """As in a search over sizes, whose best model need not be the last one."""
    if any(isinstance(each, (*LOOPS, *COMPREHENSIONS)) for each in ancestors(node)):
        return True
    function = scope_of(node).function
    if not function or not depth:
        return False
    if frame and frame.scope is function and frame.invocation:
        return _runs_repeatedly(project, frame.invocation.node, frame.invocation.frame, depth - 1)
    calls = [site.node for site in project.callers.of(function)]
    if len(set(map(module_of, calls))) < len(calls):
        return True
    return any(_runs_repeatedly(project, call, None, depth - 1) for call in calls)


def _is_command_line(project: Project, node: ast.expr) -> bool:
    names = [getattr(value, "name", "") for value in project.flow.values(node)]
    return bool(names) and all(".parse_args" in name or name == "sys.argv" for name in names)


def _is_reassigned(project: Project, node: ast.expr) -> bool:
    """`args.width = 8`, anywhere but above the construction or in an initializer."""
    member = parent(node)
    if not isinstance(member, ast.Attribute):
        return False
    return any(
        dotted(store) == dotted(member)
        and module_of(store) is module_of(node)
        and scope_of(store).name != "__init__"
        and (scope_of(store) is not scope_of(node) or start(store) > start(node))
        for store in project.references.attribute_stores(member.attr)
    )


def _shown(node: ast.expr) -> str:
    """`args.width`, for `args`."""
    while isinstance(owner := parent(node), ast.Attribute):
        node = owner
    return brief(node)


def _is_output(project: Project, call: ast.Call, recipe: Recipe) -> bool:
    is_print = "builtins.print" in project.flow.names(call.func)
    return is_print or call in draws_elsewhere(project, recipe.workings)


def require_quiet(project: Project, recipe: Recipe, place: ast.expr) -> None:
    """Building it once more, and in another script, must be the same and do nothing else."""
    workings = recipe.workings
    draws = draws_elsewhere(project, workings)
    if draws and is_seeded(project, ("seed", *facts.SEEDING)):
        what = f"its constructor calls `{brief(draws[0].func)}` ({where(draws[0])})"
        raise Decline(f"{what}, which would use up seeded random numbers", draws[0])
    calls = [each for each in workings.inputs if isinstance(each, ast.Call)]
    for effect in (each for each in (*workings.effects, *calls) if each not in draws):
        what = f"`{brief(getattr(effect, 'func', effect))}` ({where(effect)})"
        raise Decline(f"building it at the load would run {what} once more", effect)
    if module_of(recipe.call) is module_of(place):
        return
    for node in workings.inputs:
        what = f"it is built from `{_shown(node)}` ({where(node)})"
        raise Decline(f"{what}, which is unknown at {where(place)}", node)
    for word in ("set_default_dtype", "set_default_tensor_type"):
        for module in project.mentioning(word):
            raise Decline(f"{module.path} calls `{word}`, which decides its dtype")
