"""Questions about the shape of a syntax tree. Parents are set by `scopes.index`."""

import ast
from collections.abc import Iterator

Key = int | str | None
"""A constant index or dict key; None stands for any."""

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
IMPORTS = (ast.Import, ast.ImportFrom)
_SCALARS = (ast.Constant, ast.JoinedStr, ast.Compare, ast.UnaryOp)
# Not `-`, which sets have too, nor `/`, which joins paths.
_ARITHMETIC = (ast.FloorDiv, ast.Mod, ast.Pow, ast.MatMult)


def parent(node: ast.AST) -> ast.AST:
    return node.parent  # type: ignore[attr-defined,no-any-return]


def ancestors(node: ast.AST) -> Iterator[ast.AST]:
    while type(node) is not ast.Module:
        node = node.parent  # type: ignore[attr-defined]
        yield node


def statement_of(node: ast.AST) -> ast.stmt:
    while not isinstance(node, ast.stmt):
        node = parent(node)
    return node


def top_statement(node: ast.AST) -> ast.stmt:
    while not isinstance(parent(node), ast.Module):
        node = parent(node)
    return statement_of(node)


def block_of(statement: ast.stmt) -> list[ast.stmt]:
    """The list of statements that holds this one."""
    owner = parent(statement)
    for field in ("body", "orelse", "finalbody"):
        block: list[ast.stmt] = getattr(owner, field, [])
        if statement in block:
            return block
    raise ValueError("statement is not in its parent")


def start(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def end(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


def contains(outer: ast.AST, inner: ast.AST) -> bool:
    return inner is outer or outer in ancestors(inner)


def dotted(node: ast.AST) -> str | None:
    """The text of `a.b.c`; None for any other expression."""
    parts = []
    while type(node) is ast.Attribute:
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else None


def last_name(node: ast.AST) -> str:
    """The `c` of `a.b.c` or of `c`; empty for any other expression."""
    if type(node) is ast.Attribute:
        return node.attr
    return node.id if type(node) is ast.Name else ""


def root_name(node: ast.AST) -> ast.Name | None:
    """The `a` of `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node if isinstance(node, ast.Name) else None


def constant_key(node: ast.AST | None) -> Key:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | str):
        return node.value
    return None


def keys_match(first: Key, second: Key) -> bool:
    return first is None or second is None or first == second


def is_none(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def is_scalar(node: ast.AST | None) -> bool:
    """Whether its form shows that it gives a number, a text or an array, and holds no object."""
    if not isinstance(node, ast.BinOp):
        return isinstance(node, _SCALARS)
    if isinstance(node.op, ast.Add):
        return isinstance(node.left, _SCALARS) or isinstance(node.right, _SCALARS)
    return isinstance(node.op, _ARITHMETIC)


def call_of(node: ast.AST) -> ast.Call | None:
    """The call `node(...)`, if that is how the node is used."""
    owner = parent(node)
    return owner if type(owner) is ast.Call and owner.func is node else None


def member_of(node: ast.AST) -> ast.Attribute | None:
    """The `node.name`, if that is how the node is used."""
    owner = parent(node)
    return owner if type(owner) is ast.Attribute else None


def method_call_on(node: ast.AST) -> tuple[str, ast.Call] | None:
    """The name and the call of `node.name(...)`, if that is how the node is used."""
    owner = parent(node)
    if isinstance(owner, ast.Attribute) and (call := call_of(owner)):
        return owner.attr, call
    return None


def call_taking(node: ast.AST) -> ast.Call | None:
    """The call that has this node as an argument."""
    owner = parent(node)
    if type(owner) is ast.keyword or type(owner) is ast.Starred:
        owner = parent(owner)
    return owner if type(owner) is ast.Call and owner.func is not node else None


def assigned_expression(target: ast.AST) -> ast.expr | None:
    """The `x` of `target = x`, or of `target, other = x, y`."""
    owner = parent(target)
    if isinstance(owner, ast.Assign | ast.AnnAssign | ast.NamedExpr):
        return owner.value
    if isinstance(owner, ast.Tuple | ast.List) and isinstance(target, ast.expr):
        whole = assigned_expression(owner)
        if isinstance(whole, ast.Tuple | ast.List) and len(whole.elts) == len(owner.elts):
            return whole.elts[owner.elts.index(target)]
    return None


def parameters(function: FunctionNode) -> list[ast.arg]:
    a = function.args
    return [p for p in (*a.posonlyargs, *a.args, a.vararg, *a.kwonlyargs, a.kwarg) if p]


def positional_parameters(function: FunctionNode) -> list[ast.arg]:
    return function.args.posonlyargs + function.args.args


def defaults(function: FunctionNode) -> dict[ast.arg, ast.expr]:
    a = function.args
    if not a.defaults and not a.kw_defaults:
        return {}
    pairs = [
        *zip(reversed(positional_parameters(function)), reversed(a.defaults), strict=False),
        *zip(a.kwonlyargs, a.kw_defaults, strict=True),
    ]
    return {parameter: default for parameter, default in pairs if default}


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def package_of(alias: ast.alias) -> str:
    """The top-level package that an import loads; empty for a relative one."""
    statement = parent(alias)
    if isinstance(statement, ast.ImportFrom):
        return "" if statement.level else (statement.module or "").partition(".")[0]
    return alias.name.partition(".")[0]


def import_statement(alias: ast.alias) -> str:
    """The code that imports this one name."""
    statement = parent(alias)
    if isinstance(statement, ast.ImportFrom):
        return ast.unparse(ast.ImportFrom(statement.module, [alias], statement.level))
    return ast.unparse(ast.Import([alias]))


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(constant_key(statement.value), str)


def is_main_guard(node: ast.AST) -> bool:
    if not isinstance(node, ast.If):
        return False
    if "is_guard" not in vars(node):
        vars(node)["is_guard"] = _tests_for_main(node.test)
    return bool(vars(node)["is_guard"])


def _tests_for_main(test: ast.expr) -> bool:
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return any(map(_tests_for_main, test.values))
    if not (isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq | ast.Is | ast.In)):
        return False
    leaves = {last_name(node) or constant_key(node) for node in ast.walk(test)}
    return {"__name__", "__main__"} <= leaves and "__mp_main__" not in leaves


def under_main_guard(node: ast.AST) -> bool:
    for owner in ancestors(node):
        if isinstance(owner, ast.If) and node in owner.body and is_main_guard(owner):
            return True
        node = owner
    return False


def brief(node: ast.AST, limit: int = 48) -> str:
    """The node's code, short enough for a message."""
    text = " ".join(ast.unparse(node).split())
    return text if len(text) <= limit else text[: limit - 3] + "..."


def evaluated_nodes(root: ast.AST) -> list[ast.AST]:
    """The nodes that running this code evaluates: not the bodies of the functions it defines."""
    nodes = [root]
    for node in nodes:
        children = ast.iter_child_nodes(node)
        if isinstance(node, ast.Lambda):
            nodes.append(node.args)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            nodes += (child for child in children if not isinstance(child, ast.stmt))
        else:
            nodes += children
    return nodes


def replaces_its_argument(call: ast.AST) -> bool:
    """As `f = timed(f)` does at the top level, where pickle then finds the wrapper as `f`."""
    match parent(call):
        case ast.Assign([ast.Name(name)], ast.Call(args=[ast.Name(given), *_])):
            return name == given and not any(isinstance(a, DEFINITIONS) for a in ancestors(call))
    return False


def class_around(node: ast.AST) -> ast.ClassDef | None:
    return next((each for each in ancestors(node) if isinstance(each, ast.ClassDef)), None)


def mangled(name: str, cls: ast.AST | None) -> str:
    """What Python makes of a name, such as `__size`, that is written inside a class."""
    if isinstance(cls, ast.ClassDef) and name.startswith("__") and not name.endswith("__"):
        return f"_{cls.name.lstrip('_')}{name}"
    return name


def both_spellings(name: str, cls: ast.AST) -> list[str]:
    """An attribute's name at run time, and the private one by which a class's code may know it."""
    private = name[name.find("__", 1) :]
    return [name, private] if private != name == mangled(private, cls) else [name]
