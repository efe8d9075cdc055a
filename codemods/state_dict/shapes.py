"""Whether `tensor.data = value` leaves the tensor the shape that a new model would give it."""

import ast

from fixit_pickle.analysis.flow.values import Made, constants
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import assigned_expression, last_name
from fixit_pickle.analysis.syntax.reaching import bindings_of

Shape = tuple[object, ...]
_MAX_DEPTH = 4


def keeps_shape(project: Project, tensor: ast.expr, value: ast.expr) -> bool:
    parts = _parts(value, _MAX_DEPTH)
    if any(map(_reshapes, parts)):
        return False
    # A loop over the parameters that averages, swaps or restores them.
    if not isinstance(tensor, ast.Attribute):
        return not any(last_name(part) in facts.FRESH_TENSORS for part in parts) or any(
            last_name(part) in ("shape", "size") for part in parts
        )
    if shape := _shape_made(project, value):
        return _shapes_declared(project, tensor) == {shape}
    spelt = ast.unparse(tensor)
    return any(isinstance(part, ast.Attribute) and ast.unparse(part) == spelt for part in parts)


def _parts(value: ast.expr, depth: int) -> list[ast.AST]:
    """Its nodes, and those of what its variables were given, if that is worked out from weights."""
    parts = list(ast.walk(value))
    names = [part for part in parts if isinstance(part, ast.Name)] if depth else []
    for source in (assigned_expression(b) for name in names for b in bindings_of(name)):
        if source and not isinstance(source, ast.Constant):
            inner = _parts(source, depth - 1)
            parts += inner if any(last_name(each) == "data" for each in inner) else []
    return parts


def _reshapes(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript):
        return last_name(node.value) in ("data", "weight", "bias")
    return last_name(node) in facts.RESHAPING


def _shape_made(project: Project, value: ast.expr) -> Shape | None:
    """Of `torch.ones(2, 3)` or `torch.tensor([[1.0, 2.0]])`."""
    if not isinstance(value, ast.Call) or not value.args:
        return None
    name, given = last_name(value.func), value.args
    if name in ("tensor", "Tensor", "FloatTensor") and isinstance(given[0], ast.List):
        lengths, row = [], given[0]
        while True:
            lengths.append(len(row.elts))
            if not row.elts or not isinstance(first := row.elts[0], ast.List):
                return tuple(lengths)
            row = first
    if name not in facts.FRESH_TENSORS:
        return None
    sizes = given[0].elts if isinstance(given[0], ast.Tuple | ast.List) else given
    found = [project.flow.key(size, None) or [] for size in sizes * (2 if name == "eye" else 1)]
    return tuple(each[0] for each in found) if all(len(each) == 1 for each in found) else None


def _shapes_declared(project: Project, tensor: ast.Attribute) -> set[Shape | None]:
    shapes: set[Shape | None] = set()
    for layer in project.flow.values(tensor.value):
        if not isinstance(layer, Made):
            return {None}
        if layer.name.startswith(facts.LOAD):
            continue
        slots = facts.TENSOR_SHAPES.get((layer.name, tensor.attr))
        flows = [project.calls.argument(layer.invocation, slot).flow for slot in slots or ()]
        sizes = [list(constants(flow)) if len(flow) == 1 else [] for flow in flows]
        shapes.add(tuple(size[0] for size in sizes) if slots and all(sizes) else None)
    return shapes
