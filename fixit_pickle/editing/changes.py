"""The edits that give another libcst node for a node."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, cast

import libcst as cst

from .edits import PART, Unsafe
from .fragments import refusing

_NEED_PARENTHESES = (cst.Tuple, cst.GeneratorExp, cst.Yield, cst.NamedExpr)
_LOOSE = (*_NEED_PARENTHESES, cst.IfExp, cst.Lambda, cst.BooleanOperation)
_OPERATIONS = (cst.BinaryOperation, cst.UnaryOperation, cst.Comparison, cst.Await)
_PARENTHESES: dict[str, Any] = {"lpar": [cst.LeftParen()], "rpar": [cst.RightParen()]}
_COMMA = cst.Comma(whitespace_after=cst.SimpleWhitespace(" "))
# Gives the node that a placeholder stands for.
Parts = Callable[[str], cst.BaseExpression]


class _Filler(cst.CSTTransformer):
    """Puts parts into a template, in parentheses where they would otherwise bind wrongly."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self.around: list[cst.CSTNode] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        self.around.append(node)
        return True

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        self.around.pop()
        if isinstance(updated_node, cst.ParenthesizedWhitespace):
            return updated_node.with_changes(indent=False)
        if not isinstance(updated_node, cst.Name) or not updated_node.value.startswith(PART):
            return updated_node
        part = self.parts(updated_node.value)
        owner = self.around[-1] if self.around else None
        loose: tuple[type, ...] = _LOOSE
        if updated_node.lpar or not owner or isinstance(owner, cst.Arg | cst.DictElement):
            loose = _NEED_PARENTHESES
        elif not isinstance(owner, cst.IfExp | cst.BooleanOperation):
            loose = (*_LOOSE, *_OPERATIONS)
        if not part.lpar and (updated_node.lpar or isinstance(part, loose)):
            return part.with_changes(**_PARENTHESES)
        return part


def expression(code: str, parts: Parts) -> cst.BaseExpression:
    with refusing(f"the new code {code.replace(PART, '_')[:40]!r}, which must be one expression"):
        # The parentheses let it span lines, and no second pair may close them.
        cst.parse_expression(f"[{code}\n]")
        parsed = cst.parse_expression(f"({code})")
    if not isinstance(parsed, _NEED_PARENTHESES) or len(parsed.lpar) > 1:
        parsed = parsed.with_changes(lpar=parsed.lpar[1:], rpar=parsed.rpar[:-1])
    return cast("cst.BaseExpression", parsed.visit(_Filler(parts)))


def _call(code: str, parts: Parts) -> cst.Call:
    return cst.ensure_type(expression(code, parts), cst.Call)


def replace(node: cst.CSTNode, parts: Parts, code: str) -> cst.CSTNode:
    if isinstance(node, cst.Arg):
        kept = {"comma": node.comma, "whitespace_after_arg": node.whitespace_after_arg}
        return _call(f"f({code})", parts).args[0].with_changes(**kept)
    if isinstance(node, cst.BaseSmallStatement):
        with refusing(f"the new code {code[:40]!r}, which must be one statement"):
            line = cst.ensure_type(cst.parse_statement(code), cst.SimpleStatementLine)
        new = cast("cst.BaseSmallStatement", line.body[0].visit(_Filler(parts)))
        return new.with_changes(semicolon=node.semicolon)
    assert isinstance(node, cst.BaseExpression)
    # The parentheses of a tuple or a generator are its own, and all others belong to the place.
    own = isinstance(node, cst.Tuple | cst.GeneratorExp)
    lpar, rpar = node.lpar[: len(node.lpar) - own], node.rpar[own:]
    made = expression(code, parts)
    if isinstance(node, cst.Lambda) and isinstance(made, cst.Name | cst.Call):
        # Only the lambda needed them, unless they hold a line break.
        if not any("\n" in _code(each) for each in (*lpar, *rpar)):
            return made
    return made.with_changes(lpar=[*lpar, *made.lpar], rpar=[*made.rpar, *rpar])


def wrap(node: cst.CSTNode, parts: Parts, template: str) -> cst.CSTNode:
    assert isinstance(node, cst.BaseExpression)
    inner, is_kept = node, isinstance(node, _NEED_PARENTHESES) or "\n" in _code(node)
    if is_kept:
        return expression(template, lambda _: inner)
    inner = node.with_changes(lpar=(), rpar=())
    return replace(node, lambda _: inner, template)


def _code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def rename(node: Any, parts: Parts, name: str) -> cst.CSTNode:
    if isinstance(node, cst.Name):
        return node.with_changes(value=name)
    changes = {"attr" if isinstance(node, cst.Attribute) else "name": cst.Name(name)}
    return cast("cst.CSTNode", node.with_changes(**changes))


def decorate(node: cst.CSTNode, parts: Parts, code: str) -> cst.CSTNode:
    assert isinstance(node, cst.FunctionDef | cst.ClassDef)
    return node.with_changes(decorators=[cst.Decorator(expression(code, parts)), *node.decorators])


def make_list(node: cst.CSTNode, parts: Parts) -> cst.CSTNode:
    assert isinstance(node, cst.GeneratorExp)
    made = cst.ListComp(node.elt, node.for_in, lpar=node.lpar[:-1], rpar=node.rpar[1:])
    if not node.lpar:
        return made
    return made.with_changes(
        lbracket=cst.LeftSquareBracket(node.lpar[-1].whitespace_after),
        rbracket=cst.RightSquareBracket(node.rpar[0].whitespace_before),
    )


def replace_entry(node: cst.CSTNode, parts: Parts, index: int, code: str) -> cst.CSTNode:
    assert isinstance(node, cst.Dict)
    entries = list(node.elements)
    entries[index] = cst.StarredDictElement(expression(code, parts), entries[index].comma)
    return node.with_changes(elements=entries)


def add_argument(node: cst.CSTNode, parts: Parts, code: str) -> cst.CSTNode:
    assert isinstance(node, cst.Call)
    new = _call(f"f({code})", parts).args[0]
    if not node.args:
        return node.with_changes(args=[new])
    *others, last = _enclosed(node.args)
    new = new.with_changes(comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)
    comma = _separator(node.whitespace_before_args) if isinstance(last.comma, cst.Comma) else _COMMA
    last = last.with_changes(comma=comma, whitespace_after_arg=cst.SimpleWhitespace(""))
    return node.with_changes(args=[*others, last, new])


def redirect(node: cst.CSTNode, parts: Parts, code: str) -> cst.CSTNode:
    new = _call(code, parts)
    if isinstance(node, cst.Subscript):
        [index, *others] = (each.slice for each in node.slice)
        if others or not isinstance(index, cst.Index):
            raise Unsafe("give that index a variable of its own")
        node = cst.Call(node.value, [cst.Arg(index.value)], lpar=node.lpar, rpar=node.rpar)
    assert isinstance(node, cst.Call)
    if not node.args:
        return node.with_changes(func=new.func, args=new.args)
    comma = _separator(node.whitespace_before_args)
    leading = [each.with_changes(comma=comma) for each in new.args]
    return node.with_changes(func=new.func, args=[*leading, *_enclosed(node.args)])


def _enclosed(arguments: Sequence[cst.Arg]) -> list[cst.Arg]:
    """A generator that was the only argument needs parentheses of its own beside another."""
    return [
        each.with_changes(value=each.value.with_changes(**_PARENTHESES))
        if isinstance(each.value, cst.GeneratorExp) and not each.value.lpar
        else each
        for each in arguments
    ]


def _separator(after_opening: cst.BaseParenthesizableWhitespace) -> cst.Comma:
    """A new item gets a line of its own if the first one has."""
    if not isinstance(after_opening, cst.ParenthesizedWhitespace):
        return _COMMA
    plain = after_opening.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=())
    return cst.Comma(whitespace_after=plain)


def add_parameters(
    node: cst.CSTNode, parts: Parts, names: Sequence[str], at: int, required: Collection[str]
) -> cst.CSTNode:
    assert isinstance(node, cst.FunctionDef | cst.Lambda)
    signature = node.params

    def bare(parameter: cst.Param) -> cst.Param:
        no_default = {"default": None, "equal": cst.MaybeSentinel.DEFAULT}
        return (
            parameter.with_changes(**no_default) if parameter.name.value in required else parameter
        )

    positional, named = list(map(bare, signature.params)), list(map(bare, signature.kwonly_params))
    split = next((n for n, each in enumerate(positional) if each.name.value in required), None)
    if split is not None:
        positional, named = positional[:split], positional[split:] + named
        signature = signature.with_changes(star_arg=cst.MaybeSentinel.DEFAULT)
    signature = signature.with_changes(params=positional, kwonly_params=named)
    opening = getattr(node, "whitespace_before_params", cst.SimpleWhitespace(""))
    is_spread = isinstance(opening, cst.ParenthesizedWhitespace)
    comma = _separator(opening) if is_spread else cst.MaybeSentinel.DEFAULT
    field = "posonly_params" if signature.posonly_params else "params"
    listed = list(getattr(signature, field))
    listed[at:at] = [cst.Param(cst.Name(name), comma=comma) for name in names]
    new = node.with_changes(params=signature.with_changes(**{field: listed}))
    is_lambda = isinstance(node, cst.Lambda)
    return new.with_changes(whitespace_after_lambda=cst.MaybeSentinel.DEFAULT) if is_lambda else new
