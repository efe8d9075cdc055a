"""How an IterableDataset shares its samples out among workers."""

import ast

from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import assigned_expression, last_name, parent
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, where
from fixit_pickle.engine.rule import Unsafe

_BASES = ("IterableDataset", "IterDataPipe")
# What a worker does to its own share, or differently from the others.
_PER_WORKER = frozenset("shuffle append extend rank get_rank".split())


def is_stream(project: Project, cls: Scope) -> bool:
    return any(base.endswith(_BASES) for base in project.classes.library_bases(cls))


def is_split(code: list[Scope], drops_last: bool) -> bool:
    """False if each worker yields it all. Raises Unsafe if the samples depend on the count."""
    nodes = [node for function in code for node in ast.walk(function.node)]
    if "get_worker_info" not in map(last_name, nodes):
        return False
    is_told = any(map(_is_count, nodes))
    # Yielding the id along with each sample splits nothing.
    if not is_told and any(last_name(n) == "id" and not _is_yielded(n) for n in nodes):
        raise Unsafe(
            "The dataset picks its share by worker id without asking how many workers there "
            "are. Another count would lose or repeat samples: split the data by "
            "`get_worker_info().num_workers`, then run this again."
        )
    if is_told and drops_last:
        raise Unsafe("Each worker drops its own last batch, so the count decides what is seen.")
    for node in nodes:
        if isinstance(node, ast.Assert | ast.Raise) or (is_told and _may_be_uneven(node)):
            raise Unsafe(
                f"What the stream does at {where(node)} may depend on the count. If it does not, "
                "read the count from a flag or the environment."
            )
    return is_told


def _is_info(node: ast.expr) -> bool:
    given = map(assigned_expression, bindings_of(node)) if isinstance(node, ast.Name) else [node]
    return any(isinstance(n, ast.Call) and last_name(n.func) == "get_worker_info" for n in given)


def _is_count(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "num_workers" and _is_info(node.value)


def _may_be_uneven(node: ast.AST) -> bool:
    """A share that is rounded down, shuffled or packed, or a split that an option turns off."""
    if isinstance(node, ast.If) and any(map(_is_count, ast.walk(node))):
        return any(isinstance(n, ast.Name) and method_of_self(n) for n in ast.walk(node.test))
    if isinstance(node, ast.While):
        return not isinstance(node.test, ast.Constant)
    return isinstance(getattr(node, "op", None), ast.FloorDiv) or last_name(node) in _PER_WORKER


def _is_yielded(node: ast.AST) -> bool:
    while isinstance(node := parent(node), ast.Tuple | ast.List | ast.Dict | ast.IfExp):
        pass
    return isinstance(node, ast.Yield)
