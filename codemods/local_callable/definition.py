"""The code of a hoisted definition: a copy that takes what the original captured."""

import ast
from collections.abc import Mapping

from fixit_pickle.analysis.syntax.layout import starts_line
from fixit_pickle.analysis.syntax.nodes import DEFINITIONS, class_around, is_docstring, mangled
from fixit_pickle.analysis.syntax.scopes import owner_of
from fixit_pickle.editing.editor import FileEditor
from fixit_pickle.engine.rule import Unsafe

from .class_captures import (
    attribute_for,
    inherits_initializer,
    initializer,
    kept_captures,
    receiver_at,
)
from .decide import Hoist


class Definition:
    def __init__(self, hoist: Hoist, renames: Mapping[str, str]) -> None:
        self.hoist = hoist
        self.draft = FileEditor(hoist.scope.module)
        self.leading = [renames.get(name, name) for name in hoist.captures] + [*hoist.attributes]
        for name, reads in hoist.attributes.items():
            for read in reads:
                self.draft.replace(read, name)
        self._rename(renames)
        if hoist.scope.is_class and hoist.captures:
            self._store_captures()
        elif hoist.needs_partial:
            required = [parameter.arg for parameter in hoist.pinned]
            self.draft.add_parameters(hoist.scope.node, self.leading, required=required)

    def code(self, name: str, preamble: list[str], comment: str = "") -> str:
        """`preamble` is the statements to add at the top of a function's body."""
        node = self.hoist.scope.node
        if isinstance(node, ast.Lambda):
            return self.draft.function_of(node, name, preamble, comment)
        assert isinstance(node, DEFINITIONS)
        self.draft.rename(node, name)
        for line in preamble:
            self.prepend(node, line)
        return self.draft.code_of(node)

    def prepend(self, definition: ast.AST, code: str) -> None:
        assert isinstance(definition, DEFINITIONS)
        body = definition.body
        first = body[1] if is_docstring(body[0]) and body[1:] else body[0]
        if not starts_line(first):
            raise Unsafe(f"give the body of `{definition.name}` a line of its own")
        self.draft.insert_before(first, code)

    def _rename(self, renames: Mapping[str, str]) -> None:
        """Also spells out the private names that a class around it mangled."""
        scope = self.hoist.scope
        inside, cls = list(scope.walk()), class_around(scope.node)
        replaced = {
            n for reads in self.hoist.attributes.values() for r in reads for n in ast.walk(r)
        }
        for node in (each for each in ast.walk(scope.node) if each not in replaced):
            old = node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")
            owner = owner_of(node) if isinstance(node, ast.Name) else None
            if not old or owner in inside:
                continue
            new = renames.get(old, old) if isinstance(node, ast.Name) else old
            if new == old and not (owner and owner.outer) and class_around(node) is cls:
                new = mangled(old, cls)
            if new != old:
                self.draft.rename(node, new)

    def _store_captures(self) -> None:
        """Hand a class's captures to its __init__, and have its methods read them from `self`."""
        cls, names = self.hoist.scope, self.hoist.captures
        init = initializer(cls)
        receiver = init.receiver_parameter if init else None
        holder = receiver.arg if receiver else "self"
        if holder in names:
            raise Unsafe(f"it captures `{holder}`; pass that to its __init__ under another name")
        reads = kept_captures(cls, names)
        for read in reads:
            self.draft.replace(read, f"{receiver_at(cls, read)}.{attribute_for(read.id)}")
        kept = {read.id for read in reads}
        stores = [f"{holder}.{attribute_for(name)} = {name}" for name in names if name in kept]
        if init and receiver:
            self.draft.add_parameters(init.node, names, at=1)
            for store in stores:
                self.prepend(init.node, store)
            return
        if inherits_initializer(cls):
            names = [*names, "*args", "**kwargs"]
            stores.append("super().__init__(*args, **kwargs)")
        code = "\n    ".join([f"def __init__(self, {', '.join(names)}):", *stores]) + "\n"
        method = next(m.node for m in cls.children if isinstance(m.node, ast.FunctionDef))
        self.draft.insert_before(method, self.draft.style.adapt(code))
