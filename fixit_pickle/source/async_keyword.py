"""Read code that fails to parse only because of torch's old `cuda(async=True)`."""

import ast
import io
import tokenize
from itertools import pairwise

from .decoding import split_lines

NEW_NAME = "non_blocking"
_TORCH_METHODS = ("cuda", "to", "type", "copy_")


def respelt(text: str) -> tuple[str, set[tuple[int, int]]]:
    """The text with the new name for each such keyword, and the line and column of each."""
    lines, places = split_lines(text), set[tuple[int, int]]()
    try:
        tokens = list(tokenize.generate_tokens(io.StringIO(text, newline=None).readline))
    except (tokenize.TokenError, SyntaxError):
        return text, set()
    for token, following in pairwise(tokens):
        if (token.string, following.string) == ("async", "="):
            line, column = token.start
            column += (len(NEW_NAME) - len("async")) * sum(each == line for each, _ in places)
            old = lines[line - 1]
            lines[line - 1] = old[:column] + NEW_NAME + old[column + len("async") :]
            places.add((line, column))
    return "".join(lines), places


def torch_keywords(tree: ast.Module) -> list[ast.keyword]:
    """A function of the repository's own would not know the new name."""
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    methods = (call for call in calls if getattr(call.func, "attr", "") in _TORCH_METHODS)
    return [keyword for call in methods for keyword in call.keywords]
