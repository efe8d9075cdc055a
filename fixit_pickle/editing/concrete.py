"""Edits among commas and comments, which need a concrete syntax tree.

libcst is slow to import and to parse, so it is loaded late and given only the fragment.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from .text import NEWLINE, Unsafe

if TYPE_CHECKING:
    import libcst as cst

# libcst's parser recurses on the C stack, which a huge expression overflows.
_MAX_FRAGMENT = 20_000


def without_defaults(parameters: str, names: Collection[str], keyword_only: bool = False) -> str:
    """Drop the defaults of some parameters from the text between a def's parentheses.

    With `keyword_only`, a `*` goes before the first of them.
    """
    import libcst as cst

    if len(parameters) > _MAX_FRAGMENT:
        raise Unsafe("its parameter list is too long to rewrite")
    prefix, suffix = "def f(", "): pass\n"
    try:
        module = cst.parse_module(prefix + NEWLINE.sub("\n", parameters) + suffix)
    except cst.ParserSyntaxError as error:
        raise Unsafe("its parameter list could not be parsed") from error
    function = cst.ensure_type(module.body[0], cst.FunctionDef)
    signature = function.params
    positional = [_bare(p) if p.name.value in names else p for p in signature.params]
    named = [_bare(p) if p.name.value in names else p for p in signature.kwonly_params]
    split = next((i for i, p in enumerate(positional) if p.name.value in names), len(positional))
    if keyword_only and split < len(positional):
        positional, named = positional[:split], positional[split:] + named
        signature = signature.with_changes(star_arg=cst.MaybeSentinel.DEFAULT)
    signature = signature.with_changes(params=positional, kwonly_params=named)
    code = module.with_changes(body=[function.with_changes(params=signature)]).code
    return code[len(prefix) : -len(suffix)]


def _bare(parameter: cst.Param) -> cst.Param:
    import libcst as cst

    return parameter.with_changes(default=None, equal=cst.MaybeSentinel.DEFAULT)
