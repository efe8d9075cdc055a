"""What a constructor makes that would come out differently if it ran again."""

import ast
from itertools import chain

from fixit_pickle.analysis.flow.containers import is_container
from fixit_pickle.analysis.flow.values import Flow
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    ancestors,
    assigned_expression,
    brief,
    last_name,
    statement_of,
)
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import method_of_self, scope_of

from .history import is_persistent, state_names
from .objects import Decline, role_of, role_of_class, where
from .workings import Workings

_MAX_DEPTH = 6
_SNAPSHOTS = frozenset({"clone", "detach", "deepcopy"})


def require_repeatable(project: Project, workings: Workings) -> None:
    """Raises Decline if the object keeps, outside its state_dict, something that varies."""
    chance = _Chance(project, workings)
    for call in workings.calls:
        names = project.flow.names(call.func)
        roles = set(map(facts.role_of_library, names)) - {None, facts.Role.MODEL}
        if roles and call not in workings.outer_calls:
            what = f"the model holds `{brief(call.func)}` ({where(call)})"
            raise Decline(f"{what}, whose state its state_dict leaves out", call)
        if chance.is_kept(call, names):
            raise Decline(
                f"`{brief(call)}` ({where(call)}) gives a value that is neither a parameter nor "
                "a buffer, so a new object would have another",
                call,
            )


def require_registered(project: Project, workings: Workings) -> None:
    """A state_dict finds weights only in the attributes of modules."""
    for cls in workings.classes:
        is_module = role_of_class(project, cls) is facts.Role.MODEL
        for hook in sorted(facts.STATE_HOOKS & cls.bindings.keys()) if is_module else ():
            what = f"`{cls.name}` has its own `{hook}`"
            raise Decline(f"{what}, which may leave something out", cls.bindings[hook][0])
        for store in chain.from_iterable(project.classes.self_stores(cls).values()):
            value, flow = assigned_expression(store), project.flow.bound(store)
            if _holds_weights(project, flow, is_module) or (value and _is_loose_weight(value)):
                raise Decline(
                    f"`{brief(store)}` ({where(store)}) holds weights that aren't registered "
                    "with the model, so its state_dict leaves them out",
                    store,
                )


def _holds_weights(project: Project, flow: Flow, is_registered: bool, depth: int = 2) -> bool:
    for value in flow:
        if role_of(project, value) or getattr(value, "name", "").endswith(".Parameter"):
            if not is_registered:
                return True
        elif is_container(value) and depth:
            items = project.containers.item({value: None}, None)
            if _holds_weights(project, items, False, depth - 1):
                return True
    return False


def _is_loose_weight(value: ast.expr) -> bool:
    """A trained tensor that is no Parameter, or no longer one after `.to(device)`."""
    if not isinstance(value, ast.Call) or last_name(value.func) in facts.STATE_MAKERS:
        return False
    while isinstance(value, ast.Call):
        flags = [each.value for each in value.keywords if each.arg == "requires_grad"]
        if last_name(value.func) == "Parameter" or any(getattr(f, "value", True) for f in flags):
            return True
        value = getattr(value.func, "value", value.func)
    return False


def draws_elsewhere(project: Project, workings: Workings) -> list[ast.Call]:
    """The calls that take from Python's or NumPy's generator."""
    return [
        call
        for call in workings.calls
        if any(name.startswith(facts.OTHER_RANDOM) for name in project.flow.names(call.func))
    ]


def is_seeded(project: Project, words: tuple[str, ...] = facts.SEEDING) -> bool:
    return any(project.mentioning(word) for word in words)


class _Chance:
    def __init__(self, project: Project, workings: Workings) -> None:
        self.project = project
        self.state = state_names(workings.classes)

    def is_kept(self, call: ast.Call, names: set[str]) -> bool:
        method = last_name(call.func)
        receiver = call.func.value if isinstance(call.func, ast.Attribute) else None
        if method in facts.RANDOM_FILLS:
            is_function = any(name.startswith("torch.nn.init") for name in names)
            filled = call.args[0] if is_function and call.args else receiver
            return filled is not None and self._is_plain(filled, 0)
        if method in _SNAPSHOTS:
            is_weight = any(
                last_name(each) in (*self.state, "weight", "parameters", "state_dict")
                for each in ast.walk(call)
            )
            return is_weight and self._escapes(call, 0)
        is_random = names & facts.RANDOM_TENSORS or any(
            name.startswith(facts.OTHER_RANDOM) or name == "torch.Generator" for name in names
        )
        return bool(is_random) and self._escapes(call, 0)

    def _is_plain(self, tensor: ast.expr, depth: int) -> bool:
        """Whether a tensor that is filled in place ends up outside the state_dict."""
        while isinstance(tensor, ast.Subscript) or last_name(tensor) == "data":
            if not isinstance(tensor, ast.Subscript | ast.Attribute):
                break
            tensor = tensor.value
        if isinstance(tensor, ast.Attribute):
            return bool(method_of_self(tensor.value)) and not self._is_state(tensor)
        if isinstance(tensor, ast.Name):
            values = filter(None, map(assigned_expression, bindings_of(tensor)))
            return depth < _MAX_DEPTH and any(self._is_plain(each, depth + 1) for each in values)
        return self._escapes(tensor, depth)

    def _is_state(self, attribute: ast.Attribute) -> bool:
        if attribute.attr in self.state or attribute.attr == "data":
            return True
        if method := method_of_self(attribute.value):
            assert method.owner_class
            if attribute.attr in self.project.classes.self_stores(method.owner_class):
                return False
        return attribute.attr.startswith(facts.STATE_PREFIXES)

    def _escapes(self, node: ast.expr, depth: int) -> bool:
        """Whether something worked out from the node is kept, other than in the state_dict."""
        statement = statement_of(node)
        for each in (node, *ancestors(node)):
            if each is statement:
                break
            if isinstance(each, ast.Call) and each is not node:
                if last_name(each.func) in facts.STATE_MAKERS:
                    return not is_persistent(each)
                if self._runs_model(each):
                    return False
        if depth > _MAX_DEPTH:
            return True
        match statement:
            case ast.Assign([ast.Name() as target]):
                return any(
                    self._escapes(r, depth + 1) for r in self.project.references.reads(target)
                )
            case ast.Assign([ast.Attribute() as target]):
                return not self._is_state(target)
            case ast.Assign([ast.Subscript() as target]):
                return self._is_plain(target, depth + 1)
            case ast.Return():
                sites = self.project.callers.of(scope_of(statement))
                return any(self._escapes(site.node, depth + 1) for site in sites)
            case ast.Expr(ast.Call(func)):
                return last_name(func) not in facts.RANDOM_FILLS
        return True

    def _runs_model(self, call: ast.Call) -> bool:
        """A dummy input, by which a constructor finds out a size."""
        callees = self.project.flow.values(call.func)
        return any(role_of(self.project, callee) is facts.Role.MODEL for callee in callees)
