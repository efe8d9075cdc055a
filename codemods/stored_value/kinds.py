"""Which values are iterators that can't be pickled."""

import ast

from fixit_pickle.analysis.flow.values import Built, Function, Generator, Made, Value
from fixit_pickle.analysis.library.boundaries import DATALOADER
from fixit_pickle.analysis.library.values import (
    ADAPTERS,
    LISTING_FUNCTIONS,
    LISTING_METHODS,
    MAPPERS,
    READERS,
)
from fixit_pickle.analysis.project import Project


def kind_of_iterator(project: Project, value: Value, seen: tuple[Value, ...] = ()) -> str | None:
    """What a message calls it, if it is an iterator that can't be pickled."""
    if isinstance(value, Generator):
        return "a generator"
    if isinstance(value, Built):
        return "a generator" if isinstance(value.node, ast.GeneratorExp) else None
    if not isinstance(value, Made) or not isinstance(value.node, ast.Call):
        return None
    method = value.name.rpartition(".")[2]
    if value.name in LISTING_FUNCTIONS or (
        method in LISTING_METHODS and value.name.startswith(("pathlib.", "?"))
    ):
        return "a generator"
    if value.name in READERS:
        return "an iterator"
    if value.name not in ADAPTERS or value in seen:
        return None
    for index, (_, flow) in enumerate(project.calls.all_arguments(value.invocation)):
        for each in flow:
            if index == 0 and value.name in MAPPERS and _is_local_function(each):
                return f"a `{method}` object over a local function"
            if isinstance(each, Made) and each.name == DATALOADER:
                return "an iterator over a loader"
            if kind_of_iterator(project, each, (*seen, value)):
                return f"a lazy `{method}` over a generator"
    return None


def _is_local_function(value: Value) -> bool:
    return isinstance(value, Function) and (
        isinstance(value.scope.node, ast.Lambda) or (value.scope.is_local and not value.receiver)
    )
