"""Each kind of hazard, in turn."""

from collections.abc import Iterator

from fixit_pickle.analysis.processes.prerequisites import Script, is_parent_only
from fixit_pickle.analysis.project import Project
from fixit_pickle.engine.rule import Finding

from .arrays import copied_arrays
from .copies import destructive_copies, identity_tests, shared_tensors
from .generators import copied_generators
from .start_methods import forced_start_methods
from .unimportable import unimportable_code


def check(project: Project) -> Iterator[Finding]:
    if project.startup.steps:
        yield from _not_inherited(project)
    yield from forced_start_methods(project)
    yield from unimportable_code(project)
    yield from copied_generators(project)
    yield from copied_arrays(project)
    yield from identity_tests(project)
    yield from destructive_copies(project)


def _not_inherited(project: Project) -> Iterator[Finding]:
    from .library_state import lost_seeds, lost_settings
    from .losses import findings_for
    from .recomputed import recomputed_globals
    from .stale_globals import StaleSearch

    # A script that lacks a guard is left to `main-guard`.
    starts = project.startup.by_module.so_far
    scripts = [Script(project, m) for m in starts if any(map(is_parent_only, starts[m]))]
    stale = StaleSearch(project, scripts)
    yield from stale.guarded_definitions()
    losses = [*stale.losses(), *lost_settings(project, scripts), *lost_seeds(scripts)]
    yield from findings_for(project, [*losses, *(recomputed_globals(project) if scripts else ())])
    yield from stale.changed_results()
    yield from shared_tensors(project) if project.crossings.loaders else ()
