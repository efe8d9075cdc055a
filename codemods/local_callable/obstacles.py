"""What would behave differently at module level, or as a partial. Each check raises Unsafe."""

import ast
import sys

from fixit_pickle.analysis.flow.values import Class, Made, origin
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    assigned_expression,
    brief,
    call_of,
    call_taking,
    contains,
    defaults,
    evaluated_nodes,
    is_docstring,
    last_name,
    member_of,
    package_of,
    parent,
    positional_parameters,
    replaces_its_argument,
    root_name,
    start,
    statement_of,
    top_statement,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.reaching import bindings_of
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, owner_of, scope_of, where
from fixit_pickle.engine.rule import Unsafe

BY_HAND = "Write a module-level function or callable class by hand."
_FUNCTION_ATTRIBUTES = frozenset(
    "__name__ __qualname__ __doc__ __code__ __get__ __defaults__ __annotations__ __module__".split()
)
OF_PARTIAL = ("func", "args", "keywords")
_FUNCTION_TYPES = ("FunctionType", "LambdaType")
_INSPECTING = frozenset(
    "wraps update_wrapper MethodType signature getsource isfunction isroutine get_type_hints "
    "getargspec getfullargspec getcallargs".split()
)


def check_movable(project: Project, scope: Scope) -> None:
    check_self_contained(scope)
    if isinstance(scope.node, ast.ClassDef):
        _check_class(project, scope.node)
        if scope.is_local and project.classes.has_hook(scope):
            raise Unsafe(
                f"Its base's hook, or its metaclass, would run at import instead. {BY_HAND}"
            )
    if under_main_guard(scope.node) and any(map(under_main_guard, scope.module.star_imports)):
        raise Unsafe("It would lack the star import under the guard. Move that to the top first.")
    for decorator in getattr(scope.node, "decorator_list", ()):
        callee = decorator.func if isinstance(decorator, ast.Call) else decorator
        if last_name(callee) not in ("dataclass", "no_grad", "inference_mode", "contextmanager"):
            raise Unsafe(f"Its decorator `{brief(callee)}` would run at import instead. {BY_HAND}")


def check_self_contained(scope: Scope) -> None:
    names = {read.id for read in scope.free_reads() if not _has_own_namespace(read)}
    if tied := names & {"locals", "eval", "exec"} or (
        scope.is_function and names & {"super", "__class__"}
    ):
        raise Unsafe(f"It uses `{min(tied)}`, which depends on where it stands. {BY_HAND}")
    if holder := _global_that_holds(scope):
        raise Unsafe(
            f"It reads `{holder}`, the very object that holds it. A worker would get one copy by "
            "pickle and read another. Write a small class, such as a dict with __missing__."
        )
    inside = list(scope.walk())
    for each in inside:
        for name, declaration in each.declared.items():
            if isinstance(declaration, ast.Nonlocal) and each.owner_of(name) not in inside:
                raise Unsafe(
                    f"It shares `{name}` with its enclosing function through `nonlocal`. Keep "
                    "that state on an instance of a module-level class."
                )


def _has_own_namespace(read: ast.Name) -> bool:
    """As `exec(code, {})` has. `super(Model, self)` too says all that it needs."""
    if read.id == "super":
        return len(getattr(call_of(read), "args", ())) == 2
    call = call_of(read) if read.id in ("eval", "exec") else None
    given = call.args[1] if call and len(call.args) > 1 else None
    made = map(assigned_expression, bindings_of(given)) if isinstance(given, ast.Name) else [given]
    return {type(each) for each in made} == {ast.Dict}


def check_nothing_is_set_on(project: Project, scope: Scope) -> None:
    for use in project.uses.of(scope.node).in_repository() if scope.is_local else ():
        if not use.inside and is_given_attribute(use.node):
            name = getattr(parent(use.node), "attr", "")
            raise Unsafe(
                f"{where(use.node)} sets {f'`{name}`' if name else 'an attribute'} on it, "
                "which every call of the enclosing function would share once it is hoisted. "
                "Keep it on an instance."
            )


def is_given_attribute(node: ast.expr) -> bool:
    call = call_taking(node)
    is_set = call and last_name(call.func) == "setattr" and call.args[0] is node
    return bool(is_set) or isinstance(getattr(member_of(node), "ctx", None), ast.Store | ast.Del)


def _global_that_holds(scope: Scope) -> str | None:
    """The `ids` of a top-level `ids = defaultdict(lambda: len(ids))`."""
    statement = statement_of(scope.node)
    if scope.is_local or not isinstance(statement, ast.Assign):
        return None
    call = call_taking(scope.node)
    words = {last_name(statement.targets[0]), last_name(call.func) if call else ""}
    if words.isdisjoint(("defaultdict", "default_factory")):
        return None
    targets = {root.id for root in map(root_name, statement.targets) if root}
    return min(targets & {read.id for read in scope.free_reads()}, default=None)


def _check_class(project: Project, definition: ast.ClassDef) -> None:
    for statement in definition.body:
        if isinstance(statement, (*DEFINITIONS, ast.Pass)) or is_docstring(statement):
            continue
        value = getattr(statement, "value", None)
        is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign)
        if not is_assignment or (value and not _can_be_shared(project, statement, value)):
            raise Unsafe(
                f"Line {statement.lineno} runs each time that the class is defined, and would run "
                "only once at module level. Move it into __init__, then move the class."
            )


def _can_be_shared(project: Project, assignment: ast.stmt, value: ast.expr) -> bool:
    """Whether one value of a class attribute will do for every time that the class is defined."""
    cls = scope_of(assignment)
    outer = [
        n
        for n in evaluated_nodes(value)
        if isinstance(n, ast.Name) and owner_of(n) is cls.module.scope
    ]
    if cls.is_local and not all(map(_is_set_once_above, outer)):
        return False
    names = [
        name
        for name, stores in cls.bindings.items()
        if any(contains(assignment, s) for s in stores)
    ]
    if _is_immutable(value):
        stores = (store for method in cls.children for store in method.attribute_stores)
        return not any(s.attr in names and last_name(s.value) != "self" for s in stores)
    reads = (read for name in names for read in project.references.member_reads(cls, name))
    if "dataclass" in cls.decorators:
        return not project.effects.of(value)
    return not project.effects.of(value) and not any(
        project.mutations.of_value(read).everywhere() for read in reads
    )


def _is_immutable(value: ast.expr) -> bool:
    match value:
        case ast.Call(ast.Name("int" | "float"), [ast.Constant()], []):
            return True
    plain = (ast.Constant, ast.Name, ast.Attribute, ast.Tuple, ast.UnaryOp, ast.BinOp, ast.Lambda)
    return all(isinstance(n, plain) for n in evaluated_nodes(value) if isinstance(n, ast.expr))


def pinned_defaults(function: Scope) -> dict[ast.arg, ast.expr]:
    """The defaults whose value could differ if they were evaluated once, at import."""
    found = defaults(function.definition).items()
    return {p: d for p, d in sorted(found, key=lambda item: start(item[0])) if not _is_fixed(d)}


def _is_fixed(default: ast.expr) -> bool:
    names = [node for node in evaluated_nodes(default) if isinstance(node, ast.Name)]
    return _is_immutable(default) and all(map(_is_set_once_above, names))


def _is_set_once_above(name: ast.Name) -> bool:
    owner = owner_of(name)
    if not owner:
        return True
    only, *others = owner.bindings[name.id]
    if others or owner.outer or under_main_guard(only) or scope_of(only).function:
        return False
    is_whole = isinstance(only, ast.alias) or not isinstance(parent(name), ast.Attribute)
    return is_whole and top_statement(only).lineno < top_statement(name).lineno


def check_inspections(project: Project, function: Scope, keeps_attributes: bool) -> list[ast.Call]:
    """Returns the assertions that it is a function, which must ask for any callable instead."""
    assertions = []
    if is_member_of_made_class(project, function):
        raise Unsafe(f"It is used as a method, and a partial would not receive `self`. {BY_HAND}")
    for use in project.uses.of(function.node).in_repository():
        name, call = attribute_read(use.node), call_taking(use.node)
        inspected = name in _FUNCTION_ATTRIBUTES and not keeps_attributes
        inspected |= bool(call) and name in OF_PARTIAL
        if call and not use.inside and _asserts_function(call) and not keeps_attributes:
            assertions.append(call)
        elif not use.inside and (inspected or (call and needs_function(call))):
            raise Unsafe(f"{where(use.node)} needs a real function, not a partial. {BY_HAND}")
    return assertions


def is_member_of_made_class(project: Project, function: Scope) -> bool:
    """As in `type(name, bases, methods)`. If it takes `self`, so may any `setattr` make it."""
    uses = project.uses.of(function.node)
    takes_self = "self" in (each.arg for each in positional_parameters(function.definition)[:1])
    for use in uses.so_far:
        if not (call := call_taking(use.node)):
            continue
        words = set(map(last_name, (call.func, *call.args[:1])))
        if words & {"type", "new_class"} and (use.inside or takes_self):
            return True
        if "setattr" in words and call.args[0] is not use.node:
            if takes_self or Class in map(type, project.flow.quick_values(call.args[0]).so_far):
                return True
    return bool(uses.gap and takes_self)


def is_loaded_anyway(alias: ast.alias, user: Scope) -> bool:
    """Whether the file loads that package at its top. If not, the import may be late on purpose."""
    aliases, package = user.module.index.aliases, package_of(alias)
    loaded = {package_of(a) for a in aliases if isinstance(parent(parent(a)), ast.Module)}
    return package in sys.stdlib_module_names or package in loaded - {""} or not user.is_local


def attribute_read(node: ast.expr) -> str:
    """The `name` of `node.name`, or of a `getattr` or `hasattr` of it."""
    match parent(node):
        case ast.Call(ast.Name("getattr" | "hasattr"), [holder, ast.Constant(str(name)), *_]):
            return name if holder is node else ""
    return getattr(member_of(node), "attr", "")


def check_partial(
    project: Project, function: Scope, captures: list[str], pinned: dict[ast.arg, ast.expr]
) -> None:
    if _becomes_method(project, function):
        raise Unsafe(f"It is used as a method, and a partial would not receive `self`. {BY_HAND}")
    if function.outer and (decorated := _decorated_by(project, function.outer)):
        raise Unsafe(f"It stands in for the function at {where(decorated)}. {BY_HAND}")
    for target in getattr(parent(function.node), "targets", ()):
        if isinstance(target, ast.Attribute) and target.attr == "default_factory":
            holder = ast.unparse(target.value)
            if holder in captures:
                raise Unsafe(
                    "It captures the dict whose factory it is, a cycle that pickle cannot follow. "
                    "Send a plain dict, or subclass dict with a __missing__ method."
                )
    _check_pinned(project, function, pinned)


def _asserts_function(call: ast.Call) -> bool:
    """`assert isinstance(f, types.LambdaType)`, as in old copies of torchvision's Lambda."""
    match parent(call):
        case ast.Assert(ast.Call(ast.Name("isinstance"), [_, kind])):
            return last_name(kind) in _FUNCTION_TYPES and not scope_of(call).owner_of("callable")
    return False


def needs_function(call: ast.Call) -> bool:
    test = parent(call) if last_name(call.func) == "type" else call
    if last_name(call.func) != "isinstance" and not isinstance(test, ast.Compare):
        return last_name(call.func) in _INSPECTING
    nodes = list(ast.walk(test))
    # The classes may stand in a constant.
    for name in [n for n in nodes if isinstance(n, ast.Name) and n not in call.args[:1]]:
        values = filter(None, map(assigned_expression, bindings_of(name)))
        nodes += (each for value in values for each in getattr(value, "elts", ()))
    return any(last_name(node) in (*_FUNCTION_TYPES, "partial") for node in nodes)


def _decorated_by(project: Project, maker: Scope) -> ast.AST | None:
    """A definition that has this function, or one around it, as a decorator."""
    while maker.is_function and maker.outer:
        references = project.references
        reads = (
            references.attribute_loads(maker.name)
            if maker.owner_class
            else references.reads(maker.node)
        )
        for read in reads:
            decorator = call_of(read) or read
            is_decorator = decorator in getattr(parent(decorator), "decorator_list", ())
            if is_decorator or replaces_its_argument(decorator):
                return parent(decorator)
        maker = maker.outer
    return None


def _becomes_method(project: Project, function: Scope) -> bool:
    for node in project.references.of_definition(function):
        if isinstance(assignment := parent(node), ast.Assign):
            if scope_of(assignment).is_class:
                return True
            holders = [t.value for t in assignment.targets if isinstance(t, ast.Attribute)]
            holders = [h for h in holders if not method_of_self(h) or last_name(h) != "self"]
            if any(isinstance(v, Class) for h in holders for v in project.flow.values(h)):
                return True
    return False


def _check_pinned(project: Project, function: Scope, pinned: dict[ast.arg, ast.expr]) -> None:
    """A partial binds them by keyword, which clashes with a positional argument."""
    signature = function.definition.args
    positional = positional_parameters(function.definition)
    first = next((index for index, p in enumerate(positional) if p in pinned), None)
    if first is None:
        return
    sites = project.callers.of(function)
    clashes = (
        signature.vararg
        or signature.posonlyargs
        or (first == 0 and not _takes_nothing(function, bool(sites)))
    )
    slot = Slot(first, None)
    sites = [site for site in sites if not _maps_short_rows(project, site.node, first)]
    if clashes or any(project.calls.argument(site.invocation, slot).flow for site in sites):
        raise Unsafe(
            f"Its default for `{positional[first].arg}` is computed in place, and a caller may "
            f"pass that argument by position. {BY_HAND}"
        )


def _maps_short_rows(project: Project, call: ast.AST, length: int) -> bool:
    """Whether it is a starmap over tuples of at most this length."""
    if (
        not isinstance(call, ast.Call)
        or "starmap" not in last_name(call.func)
        or len(call.args) < 2
    ):
        return False
    flow = project.flow.values(call.args[1])
    is_zip = [isinstance(value, Made) and value.name == "builtins.zip" for value in flow]
    rows = flow if all(is_zip) else project.containers.item(flow, None)
    for row in map(origin, rows):
        fields = getattr(row, "args" if all(is_zip) else "elts", None)
        if (
            fields is None
            or len(fields) > length
            or any(isinstance(f, ast.Starred) for f in fields)
        ):
            return False
    return bool(rows)


def _takes_nothing(function: Scope, has_callers: bool) -> bool:
    call = call_taking(function.node)
    return has_callers or bool(call and last_name(call.func) == "defaultdict")
