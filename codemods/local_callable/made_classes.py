"""Classes that a call makes, such as namedtuple types, and that pickle cannot look up."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import Made
from fixit_pickle.analysis.library.objects import CLASS_FACTORIES
from fixit_pickle.analysis.processes.pickling import Held, Pickled
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    Key,
    block_of,
    constant_key,
    last_name,
    member_of,
    parent,
    root_name,
    top_statement,
    under_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import module_of, owner_of, scope_of, where
from fixit_pickle.engine.decision import decided
from fixit_pickle.engine.rule import Finding, Fix, Unsafe

from .find import fate_of

_NAME_KEYWORDS = ("typename", "cls_name")
_BY_HAND = "Assign the class at module level, to a variable with the class's own name."


def made_classes(project: Project) -> Iterator[Finding]:
    found: dict[ast.Call, list[Pickled]] = {}
    for pickled in project.pickling.all:
        value = pickled.value
        if isinstance(value, Made) and value.name in CLASS_FACTORIES:
            if isinstance(value.node, ast.Call) and _is_anonymous(value.node):
                found.setdefault(value.node, []).append(pickled)
    for call, sent in found.items():
        fate = fate_of(sent[0])
        message = f"An instance of this run-time class {fate}, but pickle cannot look it up."
        yield decided(call, message, sent[0].steps(), partial(_fix, project, call, sent))


def _variable_of(call: ast.Call) -> ast.Name | None:
    match parent(call):
        case ast.Assign([ast.Name() as target]):
            return target
    return None


def _given_name(call: ast.Call) -> Key:
    named = (each.value for each in call.keywords if each.arg in _NAME_KEYWORDS)
    return constant_key(next(iter([*call.args, *named]), None))


def _path_of(variable: ast.Name) -> str | None:
    """By which a worker finds it in its module, if it does."""
    home, owner = scope_of(variable), owner_of(variable)
    if under_main_guard(variable) or home.is_local or home.is_function:
        return None
    if home.is_class:
        return f"{home.name}.{variable.id}" if home.outer and not home.outer.outer else None
    return variable.id if owner is home else None


def _is_anonymous(call: ast.Call) -> bool:
    if len(call.args) + len(call.keywords) < 2 or isinstance(parent(call), ast.ClassDef):
        return False
    if scope_of(call).name.startswith(("_picklable_class", "_picklable_namedtuple")):
        return False
    variable = _variable_of(call)
    if not variable:
        return True
    is_global = owner_of(variable) is module_of(variable).scope and not under_main_guard(variable)
    if not (path := variable.id if is_global else _path_of(variable)):
        return True
    renamed = module_of(call).index.attributes.get("__qualname__", ())
    is_renamed = any(last_name(each.value) == variable.id for each in renamed)
    return _given_name(call) not in (None, path) and not is_renamed


def _fix(project: Project, call: ast.Call, sent: list[Pickled]) -> Fix:
    from . import remaking
    from .factories import check_may_be_made_again, require_importable
    from .obstacles import is_given_attribute

    variable, statement, module = _variable_of(call), parent(call), module_of(call)
    if variable and isinstance(statement, ast.Assign):
        owners = [each for each in module.index.scopes if variable.id in each.bindings]
        is_only = [each.bindings[variable.id] for each in owners] == [[variable]]
        home = scope_of(call)
        if (path := _path_of(variable)) and home.bindings[variable.id] == [variable]:
            require_importable(module)
            description = "The class gets the name by which pickle finds it. Its repr stays."
            return Fix(description, partial(remaking.set_name, statement, variable.id, path))
        is_movable = is_only and not home.is_class and len(block_of(statement)) > 1
        if is_movable and _is_literal(project, call, variable):
            return Fix("It is now made at module level.", partial(remaking.move_to_top, statement))
    name = _given_name(call)
    if isinstance(name, str) and name.isidentifier() and _is_literal(project, call, variable=None):
        if name not in module.index.names and not any(
            name in s.bindings for s in module.index.scopes
        ):
            if not any(map(is_given_attribute, project.uses.of_itself(call).in_repository())):
                return Fix(
                    "It is now made at module level.", partial(remaking.name_at_top, call, name)
                )
    require_importable(module)
    check_may_be_made_again(project, call, _BY_HAND)
    for use in project.uses.of_itself(call).in_repository():
        if is_given_attribute(use):
            raise Unsafe(f"{where(use)} changes the class after it is made. {_BY_HAND}")
    for given in (each for each in call.args[2:] if isinstance(each, ast.Name)):
        if change := project.mutations.later_change(given, call, only_certain=True):
            raise Unsafe(f"{where(change)} changes what the class was made from. {_BY_HAND}")
    is_namedtuple = project.flow.names(call.func) == {"collections.namedtuple"}
    if is_namedtuple and len(call.args) != 2:
        raise Unsafe("Pass its name and its fields by position, and run this again.")
    description = "Its objects now go to a worker with the call that makes their class."
    is_class_sent = any(each.held is not Held.CLASS for each in sent)
    return Fix(description, partial(remaking.make_picklable, call, is_namedtuple, is_class_sent))


def _is_literal(project: Project, call: ast.Call, variable: ast.Name | None) -> bool:
    """Whether one namedtuple type at the top of the file would do for every call."""
    root, top = root_name(call.func), module_of(call).scope
    given = [node for each in (*call.args, *call.keywords) for node in ast.walk(each)]
    names = module_of(call).index.names.get(variable.id, ()) if variable else ()
    return (
        project.flow.names(call.func) == {"collections.namedtuple"}
        and bool(root and owner_of(root) is top)
        and all(
            isinstance(parent(parent(each)), ast.Module)
            and top_statement(each).lineno < top_statement(call).lineno
            for each in top.bindings[root.id if root else ""]
        )
        and not any(isinstance(node, ast.Name | ast.Call) for node in given)
        and all(map(owner_of, names))
        and not any(isinstance(getattr(member_of(n), "ctx", None), ast.Store) for n in names)
        and not project.imports.star_importers(module_of(call))
    )
