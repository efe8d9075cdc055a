"""Write a notebook's definitions to modules, and import them where they stood."""

import ast
import posixpath

from fixit_pickle.analysis.syntax.layout import neighbour
from fixit_pickle.analysis.syntax.nodes import contains
from fixit_pickle.editing.editor import Editor, FileEditor

from ..carrying.edit import call_of_helper, provide_helper
from .notebook_code import NewModule, name_of

_TITLE = '"""Code of a notebook that its worker processes need: they can\'t import a cell."""'


def move_to_modules(modules: list[NewModule], editor: Editor) -> None:
    for module in modules:
        first = module.statements[0]
        file = editor.file(first)
        code, name = _code(module, file), f"{module.name}.py"
        file.exported.append(code)
        if file.module.source.runs_alone:
            file.add_cell(first, f"%%writefile {name}\n{code}")
        else:
            editor.add_file(posixpath.join(posixpath.dirname(file.module.path), name), code, first)
        if module.helper:
            provide_helper(module.helper, first, editor)
        run: list[ast.stmt] = []
        for statement in module.statements:
            file.remove(statement, with_comments=True)
            run.append(statement)
            if neighbour(statement, 1) not in module.statements:
                names = ", ".join(map(name_of, run))
                file.insert_before(run[0], f"from {module.name} import {names}")
                run = []


def _code(module: NewModule, file: FileEditor) -> str:
    notebook = file.shared_name("notebook", "notebook", "_notebook")
    imports = sorted(dict.fromkeys(module.imports), key=lambda each: "__future__" not in each)
    imports += [f"import __main__ as {notebook}"] * bool(module.remote)
    parts = []
    if module.helper:
        function = file.shared_name("inherit", "inherit")
        alias = f" as {function}" * (function != "inherit")
        imports.append(f"from {module.helper.name} import inherit{alias}")
        imports.append("\n" + call_of_helper(function, notebook, module.handed, file.style))
    for statement in module.statements:
        draft = FileEditor(file.module)
        for read in (each for each in module.remote if contains(statement, each)):
            draft.replace(read, f"{notebook}.{read.id}")
        parts.append(draft.code_of(statement))
    head = "\n\n".join(filter(None, [_TITLE, "\n".join(imports)]))
    return "\n\n\n".join([head, *parts]) + "\n"
