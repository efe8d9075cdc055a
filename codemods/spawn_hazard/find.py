"""Each kind of hazard, in turn."""

from collections.abc import Iterator

from fixit_pickle.analysis.project import Project
from fixit_pickle.engine.rule import Finding

from .copies import identity_tests, memory_maps
from .stale_globals import stale_globals
from .start_methods import forced_start_methods
from .unimportable import unimportable_code


def check(project: Project) -> Iterator[Finding]:
    yield from stale_globals(project)
    yield from forced_start_methods(project)
    yield from unimportable_code(project)
    yield from memory_maps(project)
    yield from identity_tests(project)
