"""How a part of this rule says that it has no fix."""

import ast

from fixit_pickle.analysis.syntax.nodes import start
from fixit_pickle.analysis.syntax.scopes import module_of


class Declined(Exception):
    """No rewrite is known to be safe. The message is the finding's advice."""


def where(node: ast.AST) -> str:
    return f"{module_of(node).path}:{start(node)[0]}"
