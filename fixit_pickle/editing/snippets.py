"""Helper code for users' files, which is kept in a rule's `snippets` folder as real Python.

A line that ends in `# +name` is written only if the file needs that feature, and one that ends in
`# -name` only if it does not.
"""

import ast
import re
from collections.abc import Callable, Collection
from functools import cache
from importlib.util import decode_source
from pkgutil import get_data
from typing import NamedTuple

_TAG = re.compile(r" *# ([+-])(\w+)$")


@cache
def source_of(package: str, module: str) -> str:
    data = get_data(package, f"snippets/{module}.py")
    assert data is not None
    return decode_source(data)


class Snippet(NamedTuple):
    """One top-level function or class."""

    package: str
    module: str
    name: str

    def code(self, features: Collection[str], spell: Callable[[str], str]) -> str:
        """`spell` gives the file's name for each module, and each other snippet, that it uses."""
        source = source_of(self.package, self.module)
        tree = ast.parse(source)
        body = tree.body
        own = next(each for each in body if getattr(each, "name", "") == self.name)
        lines = []
        for line in source.splitlines()[own.lineno - 1 : own.end_lineno]:
            tag = _TAG.search(line)
            if not tag or (tag[2] in features) == (tag[1] == "+"):
                lines.append(_TAG.sub("", line))
        # The blank lines that set off what was left out go with it.
        code = re.sub(r"(?<=:\n)\n+|(?<=\n\n)\n+", "", "\n".join(lines).rstrip() + "\n")
        modules = (
            a.name for each in ast.walk(tree) if isinstance(each, ast.Import) for a in each.names
        )
        others = (
            e.name for e in body if isinstance(e, ast.FunctionDef | ast.ClassDef) and e is not own
        )
        used = "|".join([*(rf"{name}(?=\.\w)" for name in modules), *others])
        return re.sub(rf"(?<![\w.])({used})\b", lambda m: spell(m[1]), code)
