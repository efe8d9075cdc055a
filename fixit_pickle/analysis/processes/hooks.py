"""The hooks that a model keeps, and so pickles."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator

from ..flow.memo import query
from ..flow.values import Instance, Value, origin
from ..library.objects import REGISTER_HOOK
from ..syntax.nodes import call_of, parent
from ..syntax.scopes import method_of_self
from .part import ProcessPart


class Hooks(ProcessPart):
    def of(self, model: Value) -> list[ast.expr]:
        """On it, or on a layer that is reached through it."""
        if not (table := self._by_model()):
            return []
        family = self.project.classes.mro(model.cls.scope) if type(model) is Instance else []
        keys = (origin(model), *(cls.node for cls in family))
        return [hook for key in keys if key for hook in table.get(key, ())]

    @query({}, is_table=True)
    def _by_model(self) -> dict[ast.AST, list[ast.expr]]:
        """By what makes the model, or by its class. A search that stops short leaves no gap."""
        found: dict[ast.AST, list[ast.expr]] = defaultdict(list)
        for layer, hook in self.memo.each(self._registrations()):
            while isinstance(layer, ast.Attribute | ast.Subscript) or _gets_layer(layer):
                layer = getattr(layer, "value", None) or getattr(layer, "func", layer)
            if (method := method_of_self(layer)) and method.owner_class:
                found[method.owner_class.node].append(hook)
                continue
            for made in filter(None, map(origin, self.project.flow.quick_values(layer).so_far)):
                found[made].append(hook)
        return dict(found)

    def _registrations(self) -> Iterator[tuple[ast.expr, ast.expr]]:
        for word in REGISTER_HOOK:
            for module in self.project.mentioning(f".{word}"):
                for method in module.index.attributes.get(word, ()):
                    call = call_of(method)
                    # A handle is kept in order to remove the hook.
                    if call and call.args and isinstance(parent(call), ast.Expr):
                        yield method.value, call.args[0]


def _gets_layer(node: ast.expr) -> bool:
    """As `model.get_input_embeddings()` does."""
    return getattr(getattr(node, "func", None), "attr", "").startswith("get_")
