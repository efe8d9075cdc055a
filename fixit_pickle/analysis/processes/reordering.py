"""Whether two statements of a script can swap places."""

import ast
import re
import sys

from ..flow.references import name_bound_by
from ..flow.values import Function, Instance, RepoModule
from ..library.effects import Effect
from ..syntax.nodes import DEFINITIONS, IMPORTS, dotted, evaluated_nodes, last_name, root_name
from ..syntax.scopes import inner_scope, module_of, scope_of
from .prerequisites import Script

# State of the process: a word that code changing it has, and words that code reading it has.
_PROCESS_STATE = {
    "argv": {"argv", "parse_args", "parse_known_args"},
    "environ": {"environ", "getenv", "cuda", "import"},
    "chdir": {"getcwd", "cwd", "abspath", "realpath", "resolve", "import"},
    "sys.path": {"import"},
}
_INSTALLING = ("subprocess.", "os.system", "os.popen", "shutil.", "zipfile.", "tarfile.", "pip.")
_EXITS = ("exit", "quit", "error")


def may_go_first(script: Script, later: ast.stmt, earlier: ast.stmt) -> bool:
    """Whether `later` can run before `earlier`, with neither of them noticing."""
    if _share_a_variable(script, later, earlier) or _share_process_state(script, later, earlier):
        return False
    if prepares_for(script, earlier, later) or _changes_other_code(script, later):
        return False
    if may_exit(earlier) and not isinstance(later, ast.FunctionDef):
        return False
    effects = script.project.effects
    only_prints = effects.of(earlier).keys() <= {Effect.PRINTS}
    for alias in (node for node in evaluated_nodes(later) if isinstance(node, ast.alias)):
        if alias.name == "*" or not imports_quietly(script, alias):
            return False
        # An import may draw numbers, or need what a command has built or installed.
        if not _is_standard(script, alias) and _prepares_imports(script, earlier):
            return False
    return not effects.of(later) or (only_prints and Effect.PRINTS not in effects.of(later))


def may_exit(statement: ast.stmt) -> bool:
    """Below it, an import may be one that is not installed, and a class may be dead code."""
    calls = (dotted(node.func) for node in evaluated_nodes(statement) if isinstance(node, ast.Call))
    return not {"sys.exit", "exit", "quit"}.isdisjoint(calls)


def _prepares_imports(script: Script, statement: ast.stmt) -> bool:
    project = script.project
    for effect, cause in project.effects.causes(statement):
        names = project.flow.names(getattr(cause, "func", cause))
        if effect is Effect.SEEDS or any(name.startswith(_INSTALLING) for name in names):
            return True
    return False


def _changes_other_code(script: Script, statement: ast.stmt) -> bool:
    """By setting what it imports, or through a decorator or a hook that may register it."""
    for decorator in getattr(statement, "decorator_list", ()):
        callee = getattr(decorator, "func", decorator)
        is_own = any(
            isinstance(each, Function | Instance) for each in script.project.flow.values(callee)
        )
        if is_own or "register" in last_name(callee):
            return True
    if isinstance(statement, ast.ClassDef) and script.project.classes.has_hook(
        inner_scope(statement)
    ):
        return True
    return any(map(_sets_imported, evaluated_nodes(statement)))


def prepares_for(script: Script, earlier: ast.stmt, later: ast.stmt) -> bool:
    """Whether `earlier` makes a folder that `later` may use, or checks what `later` reads."""
    code = _code_of(script, earlier)
    called = {last_name(node.func) for node in code if isinstance(node, ast.Call)}
    if not called.isdisjoint(("mkdir", "makedirs")):
        # Even a setting may need it, as a log file does.
        if script.project.effects.of(later).keys() - {Effect.PRINTS, Effect.SEEDS}:
            return True
    if called.isdisjoint(_EXITS) and not any(isinstance(n, ast.Raise | ast.Assert) for n in code):
        return False
    bindings = script.module.scope.bindings
    shared = {n.id for n in script.reads(earlier)} & {n.id for n in script.reads(later)}
    return any(not isinstance(b, (ast.alias, *DEFINITIONS)) for n in shared for b in bindings[n])


def _code_of(script: Script, statement: ast.stmt) -> list[ast.AST]:
    """Its own nodes, and those of the repository's functions that it runs."""
    functions = script.project.call_graph.functions_reached_by(statement).in_read_code()
    return [*evaluated_nodes(statement), *(n for f in functions for n in ast.walk(f.node))]


def globals_bound_by(statement: ast.stmt) -> set[str]:
    return {
        name_bound_by(node)
        for node in evaluated_nodes(statement)
        if isinstance(node, (ast.alias, *DEFINITIONS))
        or (isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load))
        if not scope_of(node).outer
    }


def _share_a_variable(script: Script, first: ast.stmt, second: ast.stmt) -> bool:
    for reader, writer in ((first, second), (second, first)):
        names = {read.id for read in script.reads(reader)} | globals_bound_by(reader)
        if any(writer in script.writers(name, {None}) for name in names):
            return True
    return False


def _share_process_state(script: Script, later: ast.stmt, earlier: ast.stmt) -> bool:
    read = {last_name(node) for node in evaluated_nodes(later)}
    aliases = [node for node in evaluated_nodes(later) if isinstance(node, ast.alias)]
    if not all(_is_standard(script, alias) for alias in aliases):
        read.add("import")
    at_risk = [word for word, readers in _PROCESS_STATE.items() if readers & read]
    if not at_risk:
        return False
    code = (*ast.walk(earlier), *_code_of(script, earlier))
    spelt = {word for node in code for word in (last_name(node), dotted(node))}
    return not spelt.isdisjoint(at_risk)


def _is_standard(script: Script, alias: ast.alias) -> bool:
    name = getattr(script.project.imports.source_of(alias), "name", "")
    return name.partition(".")[0] in sys.stdlib_module_names


def imports_quietly(script: Script, alias: ast.alias) -> bool:
    """Whether an import does nothing to notice, and is not of a file that the script writes."""
    project = script.project
    source = project.imports.source_of(alias)
    stem = getattr(source, "name", "").rpartition(".")[2]
    if re.search(rf"""['"/]{re.escape(stem)}\.py['"]""", script.module.source.text):
        return False
    if not isinstance(source, RepoModule):
        return True
    tops = (module.scope.node for module in project.imports.imported_by(alias))
    body = (statement for top in tops for statement in ast.iter_child_nodes(top))
    return not any(
        project.effects.of(statement) or any(map(_sets_imported, evaluated_nodes(statement)))
        for statement in body
        if not isinstance(statement, IMPORTS)
    )


def _sets_imported(node: ast.AST) -> bool:
    """As in `config.size = 2`, which code in any file may read."""
    is_store = isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store)
    root = root_name(node) if is_store else None
    bindings = module_of(root).scope.bindings.get(root.id, ()) if root else ()
    return any(isinstance(binding, ast.alias) for binding in bindings)
