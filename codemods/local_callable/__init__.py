"""Hoist the lambdas, nested functions and local classes that get pickled."""

from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.scopes import Scope
from fixit_pickle.engine import decision
from fixit_pickle.engine.rule import Finding, Fix, Rule, Unsafe

from .find import describe, unpicklable_definitions, unreachable_by_name
from .made_classes import made_classes
from .shadowed import shadowed_definitions

_REMADE = "It is now pickled as the call that makes it, which each worker repeats."


def check(project: Project) -> Iterator[Finding]:
    if found := unpicklable_definitions(project):
        from .decide import Hoister
        from .edit import rewrite
        from .factories import Remake, needs_remaking, plan_remake
        from .hyperparameters import saved_hyperparameters
        from .remaking import remake

        hoister, saved = Hoister(project), saved_hyperparameters(project)

        def fix(scope: Scope) -> Fix:
            if scope.node in saved:
                raise Unsafe(saved[scope.node])
            if needs_remaking(scope):
                return Fix(_REMADE, partial(remake, plan_remake(project, scope)))
            try:
                hoist = hoister.plan(scope)
            except Unsafe:
                is_class = scope.is_class and scope.is_local
                again = decision.decide(partial(plan_remake, project, scope)) if is_class else None
                if isinstance(again, Remake):
                    return Fix(_REMADE, partial(remake, again))
                raise
            return Fix(hoist.description, partial(rewrite, hoist))

        for scope, sent in found.items():
            yield decision.decided(
                scope.node, describe(scope, sent), sent.steps(), partial(fix, scope)
            )
    yield from made_classes(project)
    yield from shadowed_definitions(project)
    yield from unreachable_by_name(project)


RULE = Rule(
    name="local-callable",
    summary="Move a lambda, nested function or local class that gets pickled to module level.",
    subject="Hoist local callables",
    order=30,
    check=check,
    errors=(
        "AttributeError: Can't pickle local object 'get_transform.<locals>.<lambda>'",
        "AttributeError: Can't get local object 'get_transform.<locals>.<lambda>'",
        "_pickle.PicklingError: Can't pickle <function <lambda> at 0x7f00>: attribute lookup "
        "<lambda> on __main__ failed",
        "AttributeError: Can't get attribute 'collate' on <module '__mp_main__' from 'train.py'>",
    ),
    before="""\
from torch.utils.data import DataLoader


def make_loader(rows, width, workers):
    return DataLoader(rows, num_workers=workers, collate_fn=lambda batch: batch[:width])
""",
    after="""\
from functools import partial

from torch.utils.data import DataLoader


def _collate_fn(width, batch):
    return batch[:width]


def make_loader(rows, width, workers):
    return DataLoader(rows, num_workers=workers, collate_fn=partial(_collate_fn, width))
""",
)
