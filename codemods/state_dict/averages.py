"""torch-ema's moving average, whose weak references can't be pickled at all.

Its own state_dict() is missing from 0.2, and load_state_dict() in 0.3 refuses what a resumed
0.2 checkpoint leaves behind. Its four fields can be saved and set on any version.
"""

import ast

from fixit_pickle.analysis.flow.calls import direct_argument
from fixit_pickle.analysis.flow.values import Made, merge
from fixit_pickle.analysis.library import checkpoints as facts
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    call_of,
    dotted,
    last_name,
    root_name,
    start,
    statement_of,
)
from fixit_pickle.analysis.syntax.reaching import reaching
from fixit_pickle.analysis.syntax.scopes import method_of_self, scope_of
from fixit_pickle.editing.editor import FileEditor

from .groups import Group, Read
from .history import History, Level, Loss
from .importing import definition_place
from .objects import Decline, class_of, cores, cores_of, is_loaded, role_of, where

_FIELDS = "".join(f'        "{name}": ema.{name},\n' for name in facts.EMA_FIELDS)
_STATE = f'''\
def _ema_state(ema):
    """What to save of a moving average: its weak references cannot be pickled."""
    return {{
{_FIELDS}    }}
'''
_RESTORE = '''\
def _restore_ema(saved, parameters=()):
    """Rebuild a moving average from its saved fields. Older checkpoints hold it whole."""
    if not isinstance(saved, dict):
        return saved
    ema = {}(parameters, decay=saved["decay"])
    vars(ema).update(saved)
    return ema
'''


def require_plain(project: Project, group: Group) -> None:
    history = History(project, Role.EMA, ())
    for entry in group.entries:
        for core in entry.built:
            if not isinstance(core.value, Made):
                raise Decline("it is of a subclass, whose own attributes would not be saved")
            history.follow(core.value.node, Level.WHOLE)
    for change in history.changes:
        if change.loss is not Loss.LOST:
            raise Decline(str(change), change.node)


def parameters_at(project: Project, read: Read) -> str | None:
    """Code for the parameters that the average follows, if a use of it relies on them."""
    if read.usage.is_complete and not any(_omits_parameters(project, read)):
        return None
    made = next(c.value for e in read.entries for c in e.built if isinstance(c.value, Made))
    given = direct_argument(made.invocation, Slot(0, "parameters"))
    call = given.node if given else None
    if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
        if call.func.attr == "parameters" and (model := _model_at(project, read, call.func.value)):
            return f"{model}.parameters()"
    if not any(_omits_parameters(project, read)):
        return None
    raise Decline(
        f"the average that is loaded at {where(read.node)} is used without naming its "
        "parameters, and it is unclear which model there they belong to",
        read.node,
    )


def _omits_parameters(project: Project, read: Read) -> list[bool]:
    found = []
    for use in project.uses.of(read.node).in_repository():
        member = getattr(use.node, "parent", use.node)
        call, name = call_of(member), last_name(member)
        if call and isinstance(member, ast.Attribute):
            is_bare = name in facts.EMA_METHODS and not call.args and not call.keywords
            found.append(is_bare or name == "load_state_dict")
    return found


def _model_at(project: Project, read: Read, model: ast.expr) -> str | None:
    scope, root = scope_of(read.node), root_name(model)
    if root and (method := method_of_self(root)) and scope.owner_class is method.owner_class:
        own = [store for store in scope.attribute_stores if dotted(store) == dotted(model)]
        return dotted(model) if all(start(store) < start(read.node) for store in own) else None
    wanted = {class_of(core.value) for core in cores_of(project, model)}
    candidates = []
    for owner in dict.fromkeys((scope, scope.module.scope)):
        for name, bindings in owner.bindings.items():
            if scope.owner_of(name) is not owner or not isinstance(bindings[0], ast.Name | ast.arg):
                continue
            stores = [each for each in bindings if not isinstance(each, ast.arg)]
            if owner is scope and len(stores) == len(bindings):
                if reaching(stores, read.node, scope).from_entry:
                    continue
            later = [each for each in stores if owner is scope and start(each) > start(read.node)]
            found = [c.value for c in cores(project, merge(map(project.flow.bound, bindings)))]
            is_model = any(
                role_of(project, v) is Role.MODEL and class_of(v) in wanted for v in found
            )
            is_replaced = any(_is_new_object(project, each) for each in later)
            if not is_replaced and (
                is_model or (name == dotted(model) and any(map(is_loaded, found)))
            ):
                candidates.append(name)
    if dotted(model) in candidates:
        return dotted(model)
    return candidates[0] if len(candidates) == 1 else None


def _is_new_object(project: Project, store: ast.AST) -> bool:
    """False for `model = model.to(device)` and `model = DataParallel(model)`."""
    statement = getattr(store, "parent", store)
    return not any(
        isinstance(node, ast.Name) and node is not store and node.id == last_name(store)
        for node in ast.walk(statement)
    )


def save_fields(file: FileEditor, node: ast.expr) -> str:
    """Returns the helper's name."""
    return file.helper("_ema_state", _STATE, definition_place(node))


def _restorer(file: FileEditor, node: ast.expr) -> str:
    above = definition_place(node)
    cls = file.import_name(facts.EMA_MODULE, facts.EMA_CLASS, above, for_helper=True)
    return file.helper("_restore_ema", _RESTORE.format(cls), above)


def restore_in_checkpoint(file: FileEditor, variable: ast.Name, keys: list[str]) -> None:
    helper, items = _restorer(file, variable), (f'{variable.id}["{key}"]' for key in keys)
    lines = "\n".join(f"{item} = {helper}({item})" for item in items)
    file.insert_after(statement_of(variable), file.style.adapt(lines))


def restore(file: FileEditor, node: ast.expr, parameters: str | None) -> None:
    helper = _restorer(file, node)
    rest = f", {parameters})" if parameters else ")"
    if isinstance(getattr(node, "ctx", None), ast.Store):
        name = ast.unparse(node)
        file.insert_after(statement_of(node), f"{name} = {helper}({name}{rest}")
    else:
        file.wrap(node, f"{helper}(", rest)
