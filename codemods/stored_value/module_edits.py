"""Three ways to get a module to a worker: a class attribute, `__getstate__`, or a wrapper."""

import ast

from fixit_pickle.analysis.flow.classes import definition_of
from fixit_pickle.analysis.flow.values import Instance, is_unknown
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import dotted, parent, root_name
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, owner_of, scope_of
from fixit_pickle.editing.editor import Editor, FileEditor
from fixit_pickle.editing.text import first_line, stands_alone

from . import templates
from .delegation import has_plain_bases
from .modules import Travel

_PICKLING_HOOKS = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__", "__slots__")


def can_move_to_class(project: Project, store: ast.Attribute) -> bool:
    """Whether `self.name = module` gives every object the same module, for good."""
    method, statement = method_of_self(store.value), parent(store)
    if not method or not (cls := method.owner_class) or method.name != "__init__":
        return False
    if not isinstance(statement, ast.Assign) or statement.targets != [store]:
        return False
    body, source = getattr(method.node, "body", []), cls.module.source
    if statement not in body or len(body) == 1 or not stands_alone(source, statement):
        return False
    root = root_name(statement.value)
    if not root or not dotted(statement.value) or owner_of(root) is not cls.module.scope:
        return False
    imports = cls.module.scope.bindings[root.id]
    return (
        all(isinstance(b, ast.alias) and b.lineno < definition_of(cls).lineno for b in imports)
        and not any(scope_of(binding).outer for binding in imports)
        and root.id not in cls.bindings
        and not source.lines[statement.lineno - 2].lstrip().startswith("#")
        and [c.node for c in project.mutations.of_attribute(cls, store.attr).everywhere()]
        == [store]
        and not any(
            {store.attr, "__slots__", "__setattr__"} & each.bindings.keys()
            for each in project.classes.family(cls)
        )
    )


def move_to_class(store: ast.Attribute, editor: Editor) -> None:
    file, statement, cls = editor.file(store), parent(store), scope_of(store).owner_class
    assert cls and isinstance(statement, ast.Assign)
    first = next(s for s in definition_of(cls).body if isinstance(s, ast.FunctionDef))
    comment = file.trailing_comment(statement) or "  # on the class, as a module can't be pickled"
    file.remove(statement)
    file.insert_before(first, f"{store.attr} = {file.text(statement.value)}{comment}\n")


def can_define_state(project: Project, cls: Scope, name: str, travel: Travel) -> bool:
    family = project.classes.family(cls)
    if travel not in (Travel.COPY, Travel.IMPORT) or name.startswith("__"):
        return False
    for each in family:
        if each.bindings.keys() & {*_PICKLING_HOOKS, "__setattr__"}:
            return False
        if project.classes.method(each, name) or not has_plain_bases(project, each):
            return False
    # `copy.copy` goes through `__getstate__` too, and its copy would miss later changes.
    return travel is Travel.IMPORT or not _may_be_copied(project, family)


def _may_be_copied(project: Project, family: list[Scope]) -> bool:
    return any(
        is_unknown(value) or (isinstance(value, Instance) and value.cls.scope in family)
        for invocation in project.callers.of_library("copy.copy")
        for _, flow in project.calls.all_arguments(invocation)
        for value in flow
    )


def define_state(cls: Scope, attributes: dict[str, Travel], editor: Editor) -> None:
    node = definition_of(cls)
    file = editor.file(node)
    types = file.import_module("types", node, for_helper=True)
    getting, setting = [], []
    for name, travel in sorted(attributes.items()):
        words = {"name": name, "key": f"_{name.lstrip('_')}_module", "types": types}
        if travel is Travel.COPY:
            helper = file.helper("_settings_of", templates.SETTINGS_OF.format(types=types), node)
            getting.append(templates.GET_COPY.format(settings_of=helper, **words))
        else:
            importlib = file.import_module("importlib", node, for_helper=True)
            getting.append(templates.GET_NAME.format(**words))
            setting.append(templates.SET_MODULE.format(importlib=importlib, **words))
    how = "workers get its settings as they are now"
    if setting:
        is_mixed = len(setting) < len(getting)
        how = "workers get its settings or its name" if is_mixed else "workers import it by name"
    methods = [templates.GET_STATE.format(how=how, lines="\n".join(getting))]
    if setting:
        methods.append(templates.SET_STATE.format(lines="\n".join(setting)))
    file.insert_after(_last_to_set(node, attributes), file.style.adapt("\n" + "\n\n".join(methods)))


def _last_to_set(cls: ast.ClassDef, attributes: dict[str, Travel]) -> ast.stmt:
    setters = [
        statement
        for statement in cls.body
        for node in ast.walk(statement)
        if isinstance(node, ast.Attribute)
        and node.attr in attributes
        and isinstance(node.ctx, ast.Store)
    ]
    return max(setters or cls.body, key=first_line)


def wrap(carriers: list[ast.expr], travel: Travel, editor: Editor) -> None:
    for carrier in carriers:
        file = editor.file(carrier)
        if file.first_time(carrier):
            file.wrap(carrier, _wrapper(file, travel, carrier) + "(", ")")


def _wrapper(file: FileEditor, travel: Travel, at: ast.expr) -> str:
    function, cls, function_code, class_code = templates.WRAPPERS[travel]
    modules = {
        name: file.import_module(name, at, for_helper=True)
        for name in ("importlib", "pickle", "types")
        if f"{{{name}}}" in function_code + class_code
    }
    cls = file.helper(cls, class_code.format(**modules), at)
    return file.helper(function, function_code.format(function=function, cls=cls, **modules), at)
