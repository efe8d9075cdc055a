"""How a part of this rule says that it has no fix."""

import ast

from fixit_pickle.analysis.scopes import module_of
from fixit_pickle.analysis.syntax import start


class Declined(Exception):
    """No rewrite is known to be safe. The message is the finding's advice."""


def where(node: ast.AST) -> str:
    return f"{module_of(node).path}:{start(node)[0]}"
