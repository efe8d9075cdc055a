"""The vocabulary of edits, and the way from an `ast` node to its libcst node."""

import ast
import copy

import pytest

from fixit_pickle.analysis.syntax.nodes import ancestors, parent
from fixit_pickle.analysis.syntax.scopes import Module
from fixit_pickle.editing.editor import FileEditor
from fixit_pickle.editing.edits import Overlap, Unsafe
from fixit_pickle.source.file import SourceFile
from support.corpus import CASES

AWKWARD = """\
x = (a + b).c, ((d)), *e, (f for f in g), h(i for i in j), -1, "中文" "k", lambda: (yield)
if m[n:o, p] or q and r or s: t = u; v(w=(y, z), **k)
elif (a
      if b else c): print(f"{d} {e!r:>{f}}")
"""


def editor_of(text):
    module = Module(SourceFile.decode("a.py", text.encode()))
    return FileEditor(module), module.scope.node.body


def is_plain_value(node):
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    is_index = isinstance(node, ast.Tuple) and isinstance(parent(node), ast.Subscript)
    is_text = isinstance(parent(node), ast.JoinedStr) or isinstance(node, ast.JoinedStr)
    is_piece = isinstance(node, ast.Starred | ast.Slice) or is_index or is_text
    return is_read and not is_piece and not isinstance(parent(node), ast.Expr)


class Unmark(ast.NodeTransformer):
    """Takes `marked(x)` off again, and keeps each x."""

    def __init__(self):
        self.found = []

    def visit_Call(self, node):
        self.generic_visit(node)
        if getattr(node.func, "id", "") != "marked":
            return node
        self.found.append(ast.dump(node.args[0]))
        return copy.copy(node.args[0])


@pytest.mark.parametrize(
    "files",
    [{"a.py": AWKWARD}, *(case.files for case in CASES if case.fork_error != "SyntaxError")],
)
def test_every_expression_is_found(files):
    for text in (text for path, text in files.items() if path.endswith(".py")):
        file, body = editor_of(text)
        nodes = (n for s in body for n in ast.walk(s) if isinstance(n, ast.expr))
        # Before Python 3.12, positions in an f-string may be wrong, and the edit is then refused.
        nodes = [n for n in nodes if not any(isinstance(a, ast.JoinedStr) for a in ancestors(n))]
        for node in (wrapped := list(filter(is_plain_value, nodes))):
            file.wrap(node, "marked(", ")")
        unmark = Unmark()
        assert ast.dump(unmark.visit(ast.parse(file.result()))) == ast.dump(ast.parse(text))
        assert sorted(unmark.found) == sorted(map(ast.dump, wrapped))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("(a + b)", "((a + b).c())"),
        ("a if b else d", "(a if b else d).c()"),
        ("a, b", "(a, b).c()"),
        ("a.b", "a.b.c()"),
    ],
)
def test_a_wrap_binds_as_a_whole(value, expected):
    file, [statement] = editor_of(f"x = {value}  # kept\n")
    file.wrap(statement.value, "", ".c()")
    assert file.result() == f"x = {expected}  # kept\n"


def test_aligned_arguments_stay_aligned():
    file, [statement] = editor_of("x = f(a,\n      b)\n")
    file.redirect(statement.value, "other(f)")
    assert file.result() == "x = other(f, a,\n          b)\n"


@pytest.mark.parametrize("code", ["a +", "a) + (b", "a = 1"])
def test_text_that_is_no_expression_is_refused(code):
    file, [statement] = editor_of("x = 1\n")
    file.replace(statement.value, code)
    with pytest.raises(Unsafe, match="one expression"):
        file.result()


def test_an_edit_inside_a_replaced_node_waits_unless_that_part_is_kept():
    file, [statement] = editor_of("x = f(a, b)\n")
    first, second = statement.value.args
    file.replace(statement.value, f"[{file.part(first)}]")
    file.rename(first, "c")
    with pytest.raises(Overlap):
        file.rename(second, "d")
    assert file.result() == "x = [c]\n"


@pytest.mark.parametrize(
    ("text", "because"),
    [("\fx = f(a)\n", "spacing"), ("x = " + " or ".join("a" * 900) + "\n", "too deeply")],
    ids=["form feed", "deep"],
)
def test_what_libcst_cannot_keep_is_refused(text, because):
    file, [statement] = editor_of(text)
    file.wrap(statement.value, "g(", ")")
    with pytest.raises(Unsafe, match=because):
        file.result()


def test_other_statements_never_reach_libcst():
    odd = "    try:\n        pass\n    except E :\n        pass\n"
    file, [function] = editor_of(f"def f():\n{odd}    return a\n")
    file.rename(function.body[1].value, "b")
    file.define("import c", function)
    assert file.result() == f"import c\n\n\ndef f():\n{odd}    return b\n"
