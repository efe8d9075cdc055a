"""What changes because a spawned worker gets a copy of an object, and not the object."""

import ast
import re
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import constants
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import constant_key
from fixit_pickle.analysis.syntax.scopes import method_of_self
from fixit_pickle.engine.rule import Finding, Fix

from .edit import compare_by_value

_IS_LITERAL = re.compile(r"""self\.\w+ is (?:not )?['"]""")


def identity_tests(project: Project) -> Iterator[Finding]:
    """`self.split is "train"` holds for an interned literal, but not for its unpickled copy."""
    if not project.spelling("is", _IS_LITERAL):
        return
    for function in project.worker_code.reachable.so_far.functions:
        if not function.owner_class or not function.module.finds(_IS_LITERAL):
            continue
        for test in filter(_is_identity_test, ast.walk(function.node)):
            assert isinstance(test, ast.Compare)
            message = (
                "`is` compares with a string, and is false for the copy that a worker unpickles."
            )
            flow = project.flow.values(test.left)
            literals = list(constants(flow))
            if literals and len(literals) == len(flow):
                yield Finding(
                    test,
                    message,
                    fix=Fix("It now compares by value.", partial(compare_by_value, test)),
                )
            else:
                yield Finding(
                    test, message, advice="Use == or !=, after checking which branch runs today."
                )


def _is_identity_test(node: ast.AST) -> bool:
    match node:
        case ast.Compare(ast.Attribute(holder), [ast.Is() | ast.IsNot()], [literal]):
            text = constant_key(literal)
            return (
                bool(method_of_self(holder))
                and isinstance(text, str)
                and len(text) > 1
                and text.isidentifier()
            )
    return False
