"""The folders that a module adds to `sys.path`, as far as its text shows."""

import ast
import posixpath

from ..syntax.nodes import assigned_expression, call_of, dotted, last_name, method_call_on, parent
from ..syntax.reaching import bindings_of
from ..syntax.scopes import Module, inner_scope, module_of

_ROOT = "/repo"
_UNCHANGED = {"abspath", "realpath", "normpath", "str", "fspath", "expanduser"}
_UNCHANGED_METHODS = {"resolve", "absolute", "as_posix"}
_JOINS = {"join", "Path", "PurePath"}


def added_folders(module: Module) -> list[str]:
    """Relative entries are tried from the module's folder and from the repository's root."""
    found = []
    for node in module.index.attributes.get("path", ()):
        if dotted(node) != "sys.path":
            continue
        for entry in _entries(node):
            for path in _paths(entry, 0):
                for base in (posixpath.dirname(f"{_ROOT}/{module.path}"), _ROOT):
                    folder = posixpath.normpath(posixpath.join(base, path.replace("\\", "/")))
                    if f"{folder}/".startswith(f"{_ROOT}/"):
                        found.append(folder[len(_ROOT) + 1 :])
    return found


def _entries(sys_path: ast.Attribute) -> list[ast.expr]:
    owner = parent(sys_path)
    if method := method_call_on(sys_path):
        return method[1].args[-1:] if method[0] in ("append", "insert", "extend") else []
    if isinstance(owner, ast.AugAssign):
        return [owner.value]
    return [owner.left, owner.right] if isinstance(owner, ast.BinOp) else []


def _paths(node: ast.expr, depth: int) -> list[str]:
    if depth > 16:
        return []

    def of(child: ast.expr) -> list[str]:
        return _paths(child, depth + 1)[:8]

    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.Name("__file__"):
            return [f"{_ROOT}/{module_of(node).path}"]
        case ast.Name():
            return [path for b in bindings_of(node) for value in _sources(b) for path in of(value)]
        case ast.List(items) | ast.Tuple(items):
            return [path for item in items for path in of(item)]
        case ast.FormattedValue(value):
            return of(value)
        case ast.JoinedStr(parts):
            return _combine([of(part) for part in parts], "")
        case ast.BinOp(left, ast.Add() | ast.Div() as op, right):
            return _combine([of(left), of(right)], "/" if isinstance(op, ast.Div) else "")
        case ast.Attribute(_, "pardir"):
            return [".."]
        case ast.Attribute(value, "parent"):
            return [f"{path}/.." for path in of(value)]
        case ast.Subscript(ast.Attribute(value, "parents"), ast.Constant(int(level))):
            return [path + "/.." * (min(level, 32) + 1) for path in of(value)]
        case ast.Call(ast.Attribute(value, method), []) if method in _UNCHANGED_METHODS:
            return of(value)
        case ast.Call(func, []) if last_name(func) in ("getcwd", "cwd"):
            return ["."]
        case ast.Call(func, [first]) if last_name(func) == "dirname":
            return [f"{path}/.." for path in of(first)]
        case ast.Call(func, args) if args and last_name(func) in _UNCHANGED | _JOINS:
            return _combine([of(arg) for arg in args], "/")
    return []


def _sources(binding: ast.AST) -> list[ast.expr]:
    """What a variable is set to; for a parameter, as in `add_path(p)`, what this file passes."""
    if not isinstance(binding, ast.arg):
        value = assigned_expression(binding)
        return [value] if value else []
    name = inner_scope(parent(parent(binding))).name
    calls = map(call_of, module_of(binding).index.names.get(name, ()))
    return [call.args[0] for call in calls if call and call.args]


def _combine(parts: list[list[str]], separator: str) -> list[str]:
    paths = parts[0] if parts else []
    for part in parts[1:]:
        paths = [left + separator + right for left in paths for right in part][:8]
    return paths
