"""A function of `random` or `np.random` is a bound method, so pickling it copies its generator."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import External
from fixit_pickle.analysis.library.effects import Effect, effect_of
from fixit_pickle.analysis.library.handles import GLOBAL_GENERATORS, OBJECTS_MODULE
from fixit_pickle.analysis.processes.pickling import Held, Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import top_statement
from fixit_pickle.analysis.syntax.scopes import Module, module_of
from fixit_pickle.engine.rule import Finding, Fix

from ..carrying.decide import helper_homes
from .edit import call_above

_DESCRIPTION = "Workers now draw from their own global generator, as forked ones do."


def copied_generators(project: Project) -> Iterator[Finding]:
    """One for each file, which one call repairs."""
    found: dict[Module, tuple[ast.AST, str, Pickled]] = {}
    for pickled in project.pickling.to_workers():
        name = pickled.value.name if isinstance(pickled.value, External) else ""
        if name.rpartition(".")[0] in ("random", "numpy.random") and pickled.place:
            is_captured = any(each.held is Held.CAPTURE for each in pickled.lineage())
            is_draw = effect_of(name) is Effect.DRAWS and not name.endswith("default_rng")
            is_queued = pickled.shipment.node in project.crossings.queued
            if is_draw and not (is_captured or is_queued):
                found.setdefault(module_of(pickled.place), (pickled.place, name, pickled))
    for call in project.callers.of_library(GLOBAL_GENERATORS) if found else ():
        found.pop(module_of(call.node), None)
    homes = helper_homes(project, [node for node, _, _ in found.values()], OBJECTS_MODULE)
    for node, name, pickled in found.values():
        message = f"`{name}` takes its generator along, so all workers silently draw alike."
        function = GLOBAL_GENERATORS.rpartition(".")[2]
        edit = partial(call_above, function, homes.get(node), top_statement(node))
        yield Finding(node, message, pickled.steps(), Fix(_DESCRIPTION, edit))
