"""The edits for stored modules, views, iterators and `__getattr__`."""

import ast
import textwrap
from enum import Enum

from fixit_pickle.analysis.flow.classes import definition_of
from fixit_pickle.analysis.syntax.layout import first_line, trailing_comment
from fixit_pickle.analysis.syntax.nodes import (
    is_docstring,
    parent,
    positional_parameters,
    statement_of,
)
from fixit_pickle.analysis.syntax.scopes import Scope, scope_of
from fixit_pickle.editing.editor import Editor
from fixit_pickle.editing.snippets import Snippet
from fixit_pickle.engine.rule import Unsafe

from .transport import Transport

WRAPPERS = {
    Transport.COPY: "_picklable_settings",
    Transport.COPY_DATA: "_picklable_data",
    Transport.IMPORT_AND_COPY: "_picklable_module",
    Transport.IMPORT: "_picklable_by_name",
}


GET_STATE = """\
def __getstate__(self):
    # A module can't be pickled, so {how}.
    state = self.__dict__.copy()
{lines}
    return state"""


GET_COPY = """\
    if isinstance(state.get("{name}"), {types}.ModuleType):
        state["{name}"] = {settings_of}(state["{name}"])"""


GET_NAME = """\
    if isinstance(state.get("{name}"), {types}.ModuleType):
        state["{key}"] = state.pop("{name}").__name__"""


SET_STATE = """\
def __setstate__(self, state):
{lines}
    self.__dict__.update(state)"""


SET_MODULE = """\
    if "{key}" in state:
        state["{name}"] = {importlib}.import_module(state.pop("{key}"))"""


_GUARD = """\
if {name} in ("__getstate__", "__setstate__"):
    # pickle looks for these, also on an object that has no attributes yet
    raise AttributeError({name})"""


_GETATTR = """\
def __getattr__(self, name):
{guard}
    return {lookup}(self, name)"""
_REDUCE = """
def __reduce__(self):
    # Pickle's own way calls this class's methods with what they don't expect.
    return {base}.__new__, {arguments}, {state}"""
_FILL = """

def __setstate__(self, state):
    attributes, items{more} = state
    vars(self).update(attributes)
"""


class Content(Enum):
    """What an object of a built-in base has beside its attributes, and how that is put back."""

    NONE = ""
    VALUE = "given to __new__"
    LIST = "    list.extend(self, items)"
    MAPPING = "    for key, value in items:\n        {base}.__setitem__(self, key, value)"


def add_reduce(cls: ast.ClassDef, library_base: str, content: Content, editor: Editor) -> None:
    file, (package, _, base) = editor.file(cls), library_base.partition(".")
    if not file.first_time(cls):
        return
    if package == "builtins":
        require_builtin(base, cls)
    else:
        base = file.import_name(package, base, cls)
    arguments, state, fill = "(type(self),)", "vars(self)", ""
    if content is Content.VALUE:
        value = "str.__str__(self)" if base == "str" else f"{base}(self)"
        arguments = f"(type(self), {value})"
    elif content is not Content.NONE:
        more = ", self.default_factory" * library_base.endswith("defaultdict")
        items = "list.copy(self)" if content is Content.LIST else f"list({base}.items(self))"
        state, fill = f"(vars(self), {items}{more})", _FILL.format(more=more) + content.value
    code = _REDUCE.format(base=base, arguments=arguments, state=state) + fill.format(base=base)
    file.insert_after(cls.body[-1], file.style.adapt(code))


def define_getattr(lookup: ast.expr, editor: Editor) -> None:
    file, statement = editor.file(lookup), statement_of(lookup)
    guard = textwrap.indent(_GUARD.format(name="name"), "    ")
    code = _GETATTR.format(guard=guard, lookup=file.text(lookup))
    if len(getattr(statement, "targets", ())) != 1:
        raise Unsafe("give `__getattr__` an assignment of its own")
    file.replace_statement(statement, file.style.adapt(code))


def make_restartable(nodes: list[ast.expr], is_replayed: bool, editor: Editor) -> None:
    file = editor.file(nodes[0])
    helper = "_Resumable" if is_replayed else "_Restartable"
    name = file.snippet(Snippet(__package__, "iterators", helper), nodes[0])
    for node in nodes:
        if isinstance(node, ast.GeneratorExp):
            # It takes its first iterable at once, and so must the function that makes it.
            source, items = node.generators[0].iter, file.shared_name("items", "items", "source")
            file.wrap(node, f"{name}(lambda {items}: ", f", {file.text(source)})")
            file.replace(source, items)
        else:
            assert isinstance(node, ast.Call)
            file.redirect(node, f"{name}({file.text(node.func)})")


def bind_with_partial(
    call: ast.Call, function: ast.expr, receiver: ast.expr, editor: Editor
) -> None:
    file = editor.file(call)
    name = file.import_name("functools", "partial", call)
    file.replace(call, f"{name}({file.part(function)}, {file.part(receiver)})")


def refuse_pickle_names(hook: Scope, editor: Editor) -> None:
    assert isinstance(hook.node, ast.FunctionDef)
    file, body = editor.file(hook.node), hook.node.body
    name = positional_parameters(hook.node)[1].arg
    first = body[1] if is_docstring(body[0]) else body[0]
    file.insert_before(first, file.style.adapt(_GUARD.format(name=name)))


def move_to_class(store: ast.Attribute, editor: Editor) -> None:
    file, statement, cls = editor.file(store), parent(store), scope_of(store).owner_class
    assert cls and isinstance(statement, ast.Assign)
    first = next(s for s in definition_of(cls).body if isinstance(s, ast.FunctionDef))
    comment = trailing_comment(statement) or "  # on the class, as a module can't be pickled"
    file.remove(statement)
    file.insert_before(first, f"{store.attr} = {file.text(statement.value)}{comment}\n")


def define_state(cls: Scope, attributes: dict[str, Transport], editor: Editor) -> None:
    node = definition_of(cls)
    file = editor.file(node)
    types = file.import_module("types", node, for_helper=True)
    getting, setting = [], []
    for name, transport in sorted(attributes.items()):
        words = {"name": name, "key": f"_{name.lstrip('_')}_module", "types": types}
        if transport is Transport.COPY:
            helper = file.snippet(Snippet(__package__, "modules", "_settings_of"), node)
            getting.append(GET_COPY.format(settings_of=helper, **words))
        else:
            importlib = file.import_module("importlib", node, for_helper=True)
            getting.append(GET_NAME.format(**words))
            setting.append(SET_MODULE.format(importlib=importlib, **words))
    how = "workers get its settings as they are now"
    if setting:
        is_mixed = len(setting) < len(getting)
        how = "workers get its settings or its name" if is_mixed else "workers import it by name"
    methods = [GET_STATE.format(how=how, lines="\n".join(getting))]
    if setting:
        methods.append(SET_STATE.format(lines="\n".join(setting)))
    file.insert_after(_last_to_set(node, attributes), file.style.adapt("\n" + "\n\n".join(methods)))


def _last_to_set(cls: ast.ClassDef, attributes: dict[str, Transport]) -> ast.stmt:
    setters = [
        statement
        for statement in cls.body
        for node in ast.walk(statement)
        if isinstance(node, ast.Attribute)
        and node.attr in attributes
        and isinstance(node.ctx, ast.Store)
    ]
    return max(setters or cls.body, key=first_line)


def wrap(carriers: list[ast.expr], transport: Transport, editor: Editor) -> None:
    for carrier in carriers:
        file = editor.file(carrier)
        if file.first_time(carrier):
            name = file.snippet(Snippet(__package__, "modules", WRAPPERS[transport]), carrier)
            file.wrap(carrier, f"{name}(", ")")


def require_builtin(name: str, at: ast.AST) -> None:
    if scope_of(at).owner_of(name):
        raise Unsafe(f"`{name}` is not the builtin here; rename that variable")


def copy_view(call: ast.Call, kind: str, editor: Editor) -> None:
    require_builtin(kind.partition(".")[0], call)
    editor.file(call).wrap(call, f"{kind}(", ")")


def keep_the_dict(call: ast.Call, editor: Editor) -> None:
    file = editor.file(call)
    assert isinstance(call.func, ast.Attribute)
    file.replace(call, file.part(call.func.value))


def materialise(node: ast.expr, keeps_position: bool, editor: Editor) -> None:
    file = editor.file(node)
    before, after = ("iter(", ")") if keeps_position else ("", "")
    if keeps_position:
        require_builtin("iter", node)
    if not isinstance(node, ast.GeneratorExp):
        require_builtin("list", node)
        file.wrap(node, f"{before}list(", f"){after}")
        return
    file.make_list(node)
    if keeps_position:
        file.wrap(node, before, after)
