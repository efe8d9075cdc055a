"""The state of libraries that forked workers inherit: settings and random generators."""

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.values import External, StepKind
from fixit_pickle.analysis.library import inheritance as facts
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.library.effects import Effect
from fixit_pickle.analysis.library.inheritance import Setting
from fixit_pickle.analysis.processes.inheritance import Variable
from fixit_pickle.analysis.processes.prerequisites import Script
from fixit_pickle.analysis.processes.reachable import Reachable
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import call_of, dotted, last_name, parent
from fixit_pickle.analysis.syntax.scopes import module_of, scope_of

# Whether only the parent runs a statement of a script.
IsParentOnly = Callable[[ast.stmt], bool]


class MadeSetting(NamedTuple):
    # A call that is a statement by itself, or the target of an assignment.
    node: ast.Call | ast.Attribute
    name: str
    kind: Setting


def settings_made(project: Project) -> Iterator[MadeSetting]:
    """Those that are not handed to workers yet."""
    for name, kind in facts.SETTINGS.items():
        for call in filter(None, map(call_of, project.references.of_library(name))):
            if kind is Setting.OF_LOGS and {k.arg for k in call.keywords} - facts.LOG_OPTIONS:
                continue
            if isinstance(parent(call), ast.Expr) and (call.args or call.keywords or "reg" in name):
                yield MadeSetting(call, name, kind)
    for name, module in facts.SETTING_VARIABLES.items():
        if Variable(External(module), name) not in project.inheritance.handed:
            for store in project.references.attribute_stores(name):
                if module in project.flow.names(store.value):
                    yield MadeSetting(store, f"{module}.{name}", Setting.OF_RESULTS)


def is_lost(setting: MadeSetting, script: Script, is_parent_only: IsParentOnly) -> bool:
    """Whether the script makes it before it starts workers that it may concern."""
    project, library = script.project, setting.name.partition(".")[0]
    ways = (project.call_graph.entries(node) for node in _with_restoring(setting.node))
    entries = (entry for each in ways for entry in each if module_of(entry) is script.module)
    own = [s for s in map(script.statement_at, entries) if s and is_parent_only(s)]
    if not own or project.startup.never_forks(script.module):
        return False
    first = min(map(script.position.__getitem__, own))
    kinds = {step.kind for s, step in script.starts.items() if script.position[s] >= first}
    if setting.kind is Setting.OF_LOGS:
        return bool(kinds) and _do_workers_log(script, StepKind.LOADER in kinds, None in kinds)
    if StepKind.LOADER in kinds and setting.kind is not Setting.OF_POOLS:
        return True
    code = _run_by_pools(project) if None in kinds else None
    return code is not None and (
        library in ("sys", "csv", "locale", "pillow_heif")
        or any(
            getattr(value, "name", "").partition(".")[0] == library
            for reads in code.globals.values()
            for value in project.flow.values(reads[0])
        )
        or (library == "torch" and "forward" in {function.name for function in code.functions})
    )


def _do_workers_log(script: Script, of_loaders: bool, of_pools: bool) -> bool:
    """Below a warning, which shows anyway, and without a set-up of their own."""
    project = script.project
    kinds = frozenset([Kind.LOADER] * of_loaders + [Kind.PROCESS] * of_pools)
    functions = project.worker_code.of_kinds(kinds).so_far.functions
    near = (f for f in functions if project.imports.is_loaded_by(f.module, script.module))
    words = {last_name(call.func) for function in near for call in function.calls}
    return "info" in words and words.isdisjoint(("basicConfig", "addHandler", "dictConfig"))


def _with_restoring(made: ast.Call | ast.Attribute) -> list[ast.expr]:
    """`__enter__` makes a setting and `__exit__` takes it back: workers need both or neither."""
    cls, name = scope_of(made).owner_class, dotted(getattr(made, "func", made))
    scopes = list(cls.walk()) if cls else []
    others: list[ast.expr] = [
        call for scope in scopes for call in scope.calls if dotted(call.func) == name
    ]
    others += [s for scope in scopes for s in scope.attribute_stores if dotted(s) == name]
    return list(dict.fromkeys([made, *others]))


def _run_by_pools(project: Project) -> Reachable:
    return project.worker_code.of_kinds(frozenset({Kind.PROCESS})).so_far


class LostSeed(NamedTuple):
    seed: ast.expr
    draw: ast.expr
    # True if each worker runs the seed again, and False if none does.
    is_repeated: bool


def lost_seed(script: Script, is_parent_only: IsParentOnly, is_wary: bool) -> LostSeed | None:
    """A seed after which spawned workers draw otherwise than forked ones.

    A DataLoader seeds its workers itself. If `is_wary`, any unknown call may draw.
    """
    project = script.project
    starts = [script.position[s] for s, step in script.starts.items() if step.kind is None]
    before = script.statements[: max(starts) + 1] if starts else []
    seeds = list(_seeds(script, before)) if before else []
    if not seeds or project.startup.never_forks(script.module) or _is_handed(script):
        return None
    found = watched(lambda: _draws_of_workers(script, is_wary))
    # To hand the state over is right whether or not they draw.
    is_unsure = found.gap and is_wary
    draws = {each: seed for seed, each, _ in seeds if is_unsure} | found.so_far
    for seed, generator, statement in seeds:
        is_repeated = not (statement and is_parent_only(statement))
        later = before[script.position[statement] if statement else 0 :]
        has_moved = any(
            project.effects.of(each).keys() & {Effect.DRAWS, Effect.UNKNOWN}
            for each in filter(is_parent_only, later)
        )
        # After a fork, `random` seeds itself anew.
        differs = is_repeated if generator == "random" else not is_repeated or has_moved
        if differs and generator in draws:
            return LostSeed(seed, draws[generator], is_repeated)
    return None


def _seeds(
    script: Script, before: list[ast.stmt]
) -> Iterator[tuple[ast.expr, str, ast.stmt | None]]:
    """Each with its generator, and the script's statement unless an imported file makes it."""
    imports = script.project.imports
    for home, seeds in script.project.inheritance.seeds().items():
        if home is script.module:
            found = ((s.call, s.generator, script.statement_at(s.entry)) for s in seeds)
            yield from (each for each in found if each[2] in before)
        elif imports.is_imported(home) and imports.is_loaded_by(home, script.module):
            yield from ((s.call, s.generator, None) for s in seeds if not s.is_guarded)


def _is_handed(script: Script) -> bool:
    calls = script.project.callers.of_library(facts.INHERIT_RANDOM_STATE)
    return any(module_of(call.node) is script.module for call in calls)


def _draws_of_workers(script: Script, is_wary: bool) -> dict[str, ast.expr]:
    """By generator, without those that the workers seed for themselves."""
    project, draws, seeded = script.project, dict[str, ast.expr](), set[str]()
    for function in _run_by_pools(project).functions:
        if not function.is_function or not project.imports.is_loaded_by(
            function.module, script.module
        ):
            continue
        if project.memo.is_spent and project.memo.spares(function.node):
            break
        for effect, cause in project.effects.causes(function, is_shallow=True):
            for name in project.flow.names(getattr(cause, "func", cause)) or {"?"}:
                seeded.update(facts.SEEDS.get(name, ()))
                generator = facts.GENERATORS.get(name.partition(".")[0])
                may_draw = effect is Effect.DRAWS or (is_wary and effect is Effect.UNKNOWN)
                if generator and (may_draw or (effect is Effect.UNKNOWN and generator == "numpy")):
                    draws.setdefault(generator, cause)
                elif may_draw:
                    draws = dict.fromkeys(facts.GENERATORS.values(), cause) | draws
    return {generator: draw for generator, draw in draws.items() if generator not in seeded}
