"""Would a lazy iterator give the same items if they were all worked out when it is made?"""

import ast
from collections.abc import Iterator

from fixit_pickle.analysis.behaviour.effects import library_effect
from fixit_pickle.analysis.behaviour.order import shared_loops
from fixit_pickle.analysis.flow.values import (
    External,
    Function,
    Generator,
    Instance,
    Made,
    Value,
    constants,
    origin,
)
from fixit_pickle.analysis.library.effects import (
    MUTATING_FUNCTIONS,
    MUTATING_METHODS,
    Effect,
    effect_of,
)
from fixit_pickle.analysis.library.values import (
    ADAPTERS,
    ENDLESS,
    FILE_CHANGES,
    LISTING_FUNCTIONS,
    LISTING_METHODS,
    MAPPERS,
)
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    COMPREHENSIONS,
    ancestors,
    assigned_expression,
    brief,
    call_of,
    constant_key,
    contains,
    last_name,
    parent,
    root_name,
    start,
)
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import (
    Scope,
    inner_scope,
    method_of_self,
    module_of,
    owner_of,
    scope_of,
    where,
)

_MAX_LENGTH = 10_000_000
_MAX_PARTS = 24


def obstacle(project: Project, node: ast.expr, is_replayed: bool = False) -> str | None:
    """Why not, as a clause. If `is_replayed`, the items are worked out again, but not early."""
    return next(_Inspection(project, node, is_replayed).obstacles(), None)


class _Inspection:
    def __init__(self, project: Project, point: ast.expr, is_replayed: bool) -> None:
        self.project = project
        self.is_replayed = is_replayed
        self.point = point
        # The code that runs only when the iterator is advanced, and the iterators under it.
        self.parts: list[ast.AST] = [point]

    def obstacles(self) -> Iterator[str]:
        for part in self.parts:
            if len(self.parts) > _MAX_PARTS:
                yield "too much code runs for each item to tell what it does"
            for node in _evaluated(part):
                if isinstance(node, ast.Call):
                    yield from self._of_call(node, part)
                elif isinstance(node, ast.Name | ast.Attribute):
                    yield from self._of_variable(node, part)
                elif isinstance(node, ast.Yield | ast.YieldFrom) and not self.is_replayed:
                    yield f"the generator function at {where(node)} would run early"
                elif isinstance(node, ast.GeneratorExp | ast.Lambda) and _is_item(node):
                    yield f"its items ({where(node)}) read its variables only later"
                elif isinstance(node, ast.AugAssign) and not _is_own(node.target, part):
                    yield f"it may work in place at {where(node)}"
                elif isinstance(node, ast.While) and not self.is_replayed:
                    yield f"the loop at {where(node)} may never end"
                elif isinstance(node, ast.Global | ast.Nonlocal | ast.NamedExpr | ast.Raise):
                    yield f"it has an effect at {where(node)}"
                elif isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
                    yield from () if _is_own(node, part) else [f"it writes at {where(node)}"]

    def _include(self, node: ast.AST) -> None:
        if not any(contains(part, node) for part in self.parts):
            self.parts.append(node)

    def _of_call(self, call: ast.Call, part: ast.AST) -> Iterator[str]:
        names = self.project.flow.names(call.func)
        yield from self._of_callee(call.func, part)
        if names & MAPPERS and call.args and not isinstance(call.args[0], ast.Constant):
            yield from self._of_callee(call.args[0], part)
        if "builtins.iter" in names and len(call.args) > 1:
            yield f"`{brief(call)}` may never end"
        if "builtins.open" in names and _runs_for_each_item(call, part):
            yield f"the contents of every file ({where(call)}) would be held in memory"
        if "builtins.range" in names and any(self._is_huge(each) for each in call.args):
            yield f"`{brief(call)}` is too long to hold in a list"
        if "os.walk" in names:
            yield "its reader may tell it which folders to leave out"
        if names & LISTING_FUNCTIONS or last_name(call.func) in LISTING_METHODS:
            yield from self._of_listing(call)

    def _of_callee(self, callee: ast.expr, part: ast.AST) -> Iterator[str]:
        for value in self.project.flow.values(callee):
            name = value.name if isinstance(value, External) else ""
            method, effect = name.rpartition(".")[2], effect_of(name)
            if isinstance(value, Function):
                self._include(value.scope.node)
            elif self.is_replayed and _is_repeatable(name, callee, part):
                continue
            elif name in ENDLESS:
                yield f"`{brief(callee)}` never ends"
            elif effect & (Effect.VARIES | Effect.DRAWS):
                yield f"`{brief(callee)}` gives something else at another time"
            elif method in MUTATING_METHODS and _is_own(callee, part):
                continue
            elif (
                effect & ~Effect.OBSERVES
                or method in MUTATING_METHODS
                or name in MUTATING_FUNCTIONS
            ):
                yield f"`{brief(callee)}` would run early, and for every item at once"

    def _is_huge(self, bound: ast.expr) -> bool:
        flow = self.project.flow.values(bound)
        spelt = [node for node in map(origin, flow) if node]
        return (
            any(isinstance(number, int) and number > _MAX_LENGTH for number in constants(flow))
            or any(isinstance(n, ast.Pow | ast.LShift) for s in spelt for n in ast.walk(s))
            or any(
                isinstance(n, ast.Constant) and isinstance(n.value, float)
                for s in spelt
                for n in ast.walk(s)
            )
            or External("sys.maxsize") in flow
        )

    def _of_listing(self, listing: ast.Call) -> Iterator[str]:
        """A folder is read only when the iterator is advanced."""
        for calls in self.project.call_graph.leading_to(self.point).values():
            for call in calls:
                folder = _variables(listing) | _variables(call)
                method = scope_of(call)
                others = [each for each in method.calls if start(each) > start(call)]
                for sibling in method.owner_class.children if method.owner_class else ():
                    others += sibling.calls if sibling is not method else ()
                for other in others:
                    if _changes_files(other) and folder & _variables(other):
                        yield f"the folder may change afterwards ({where(other)})"

    def _of_variable(self, node: ast.Name | ast.Attribute, part: ast.AST) -> Iterator[str]:
        if not isinstance(node.ctx, ast.Load):
            if isinstance(node, ast.Attribute):
                yield f"it sets `{brief(node)}` at {where(node)}"
            return
        if call_of(node) or method_of_self(node):
            return
        values = self.project.flow.values(node)
        for value in values:
            yield from self._of_source(value, node)
        if _is_local(node, part) and not _is_parameter(node):
            return
        if store := self._later_store(node, part):
            yield f"`{brief(node)}` is set again at {where(store)}, and it would see that"
        elif change := self.project.mutations.later_change(node, self.point):
            yield f"`{brief(node)}` changes at {where(change)}, and it would see that"

    def _of_source(self, value: Value, node: ast.expr) -> Iterator[str]:
        """An iterator that it reads from is advanced along with it."""
        made = origin(value)
        if isinstance(value, Instance) and not isinstance(parent(node), ast.Attribute):
            yield f"it reads `{brief(node)}`, whose items may be costly or endless"
        elif made and (is_lazy(value) or isinstance(made, ast.GeneratorExp)):
            if not any(contains(part, made) for part in self.parts):
                if len(self.project.uses.of(made).in_repository()) > 1:
                    yield f"other code reads `{brief(node)}` too"
                self._include(made)
        elif isinstance(value, Made) and not any(contains(p, value.node) for p in self.parts):
            if value.name == "builtins.open" or value.name.startswith("torch.utils.data."):
                yield f"it reads from `{brief(node)}`, which is a stream"
            elif value.name == "collections.defaultdict" and type(parent(node)) is ast.Subscript:
                yield f"a lookup adds to `{brief(node)}`"
            elif isinstance(made, ast.Call) and value.name == "builtins.range":
                if any(map(self._is_huge, made.args)):
                    yield f"`{brief(made)}` is too long to hold in a list"

    def _later_store(self, node: ast.Name | ast.Attribute, part: ast.AST) -> ast.AST | None:
        if not _is_deferred(node, part, self.point):
            return None
        stores: list[ast.AST] = []
        if isinstance(node, ast.Attribute):
            references = self.project.references
            every = references.attribute_stores(node.attr)
            stores += [store for store in every if node in references.reads_of_store(store)]
            if (method := method_of_self(node.value)) and method.owner_class:
                changes = self.project.mutations.of_attribute(method.owner_class, node.attr)
                stores += [change.node for change in changes.in_repository()]
        elif (owner := owner_of(node)) and not contains(part, owner.node):
            stores += [b for b in owner.bindings[node.id] if not isinstance(b, ast.arg | ast.alias)]
        for store in stores:
            if shared_loops(store, self.point):
                return store
            if self.project.order.may_follow(store, self.point, _life_of(node, store)):
                return store
        return None


def _is_repeatable(name: str, callee: ast.expr, part: ast.AST) -> bool:
    """Changes that the call makes to its arguments are looked for apart from this."""
    if last_name(callee) in MUTATING_METHODS and not _is_own(callee, part):
        return False
    call = call_of(callee)
    effect = library_effect(name, call) if call else effect_of(name)
    return not effect & ~Effect.WORKS and name not in MUTATING_FUNCTIONS


def is_lazy(value: Value) -> bool:
    return isinstance(value, Generator) or (
        isinstance(value, Made) and value.name in ADAPTERS | LISTING_FUNCTIONS
    )


def _runs_for_each_item(node: ast.AST, part: ast.AST) -> bool:
    if isinstance(part, ast.FunctionDef) and not inner_scope(part).yields:
        return True
    if isinstance(scope_of(node).node, (ast.Lambda, *COMPREHENSIONS)):
        return contains(part, scope_of(node).node)
    loops = (each for each in ancestors(node) if isinstance(each, ast.For) and contains(part, each))
    return any(not contains(loop.iter, node) for loop in loops)


def _is_item(node: ast.expr) -> bool:
    owner = parent(node)
    return _is_item(owner) if isinstance(owner, ast.Tuple) else getattr(owner, "elt", 0) is node


def _life_of(node: ast.Name | ast.Attribute, store: ast.AST) -> ast.AST:
    """Where the variable, or the object that has the attribute, begins to exist."""
    method = scope_of(store).function
    if isinstance(node, ast.Attribute) and method and method.name == "__init__":
        return store
    return module_of(node).source.tree


def _evaluated(part: ast.AST) -> Iterator[ast.AST]:
    roots: list[ast.AST] = [*part.body] if isinstance(part, ast.FunctionDef) else [part]
    return (node for root in roots for node in ast.walk(root))


def _is_deferred(node: ast.expr, part: ast.AST, point: ast.expr) -> bool:
    """The arguments of `map`, and a generator expression's first iterable, are read at once."""
    scope: Scope = scope_of(node)
    return isinstance(part, ast.FunctionDef) or contains(part, scope.node) or part is not point


def _is_local(node: ast.expr, part: ast.AST) -> bool:
    root = root_name(node)
    owner = root and owner_of(root)
    return bool(root and owner and contains(part, owner.node) and not _is_parameter(root))


def _is_own(node: ast.expr, part: ast.AST) -> bool:
    """A local that the code has made itself, unlike a row that it has taken from elsewhere."""
    root = root_name(node)
    if not root or not _is_local(root, part):
        return False
    bindings = (b for b in bindings_of(root) if not isinstance(parent(b), ast.AugAssign))
    values = map(assigned_expression, bindings)
    return all(v and not isinstance(v, ast.Name | ast.Attribute | ast.Subscript) for v in values)


def _is_parameter(node: ast.expr) -> bool:
    owner = owner_of(node) if isinstance(node, ast.Name) else None
    return bool(owner and isinstance(owner.bindings[last_name(node)][0], ast.arg))


def _variables(node: ast.AST) -> set[object]:
    """The variables and strings from which a call's paths are made."""
    found: set[object] = set()
    for each in ast.walk(node):
        if isinstance(each, ast.Name) and (owner := owner_of(each)) and not call_of(each):
            if not isinstance(owner.bindings[each.id][0], ast.alias):
                found.add(each.id)
        elif isinstance(each, ast.Attribute) and method_of_self(each.value):
            found.add(each.attr)
        elif isinstance(text := constant_key(each), str):
            found.add(text.partition("/")[0])
    return found - {"self", ""}


def _changes_files(call: ast.Call) -> bool:
    if last_name(call.func) == "open":
        modes = (constant_key(each) for each in [*call.args, *(k.value for k in call.keywords)])
        return any(mode in ("w", "wb", "a", "ab", "x") for mode in modes)
    return last_name(call.func) in FILE_CHANGES
