"""Writes the overrides, and lets the options that need workers give way."""

import ast
from typing import NamedTuple

from fixit_pickle.analysis.syntax.layout import stands_alone
from fixit_pickle.analysis.syntax.nodes import (
    IMPORTS,
    block_of,
    parent,
    statement_of,
)
from fixit_pickle.analysis.syntax.scopes import Module, module_of
from fixit_pickle.editing.editor import Editor, FileEditor
from fixit_pickle.engine.rule import Unsafe

from .forms import FileOverrides
from .limits import Limit
from .options import Option

_HELPER = '''\
def _num_workers(default):
    """The number of DataLoader workers, which the environment can override."""
    return int({os}.environ.get("{variable}", default))
'''


_CLAMPS = {Limit.AT_MOST_ONE: "min", Limit.AT_LEAST_ONE: "max"}


class Overrides(NamedTuple):
    sites: list[ast.expr]
    # Each with the count that is spelt beside it, if one is.
    options: list[tuple[Option, ast.expr | None]]
    forms: dict[Module, FileOverrides]
    variable: str


def write(plan: Overrides, editor: Editor) -> None:
    for site in plan.sites:
        override(plan.forms[module_of(site)], editor.file(site), site)
    for option, count in plan.options:
        file = editor.file(option.value)
        form = plan.forms.get(file.module)
        if not file.first_time(option.value):
            continue
        if not count:
            # Without the variable there are workers, or the option would have failed before.
            give_way(file, option, reading(file, plan.variable, option.value) + "1))")
        else:
            is_site = form and count in form.limits
            give_way(
                file, option, spelling(form, file, count) if form and is_site else file.text(count)
            )


def override(form: FileOverrides, file: FileEditor, site: ast.expr) -> None:
    if not file.first_time(site):
        return
    if site in form.shortened and form.name:
        _define_variable(form, file)
        file.replace(site, form.name)
    else:
        file.wrap(site, *_around(form, file, site))


def spelling(form: FileOverrides, file: FileEditor, site: ast.expr) -> str:
    """The overridden count, for use in the statement of its site."""
    if site in form.shortened and form.name:
        return form.name
    return file.text(site).join(_around(form, file, site))


def _around(form: FileOverrides, file: FileEditor, site: ast.expr) -> tuple[str, str]:
    if site in form.shortened and not form.name:
        os = file.import_module("os", site, for_helper=True)
        template = _HELPER.format(os=os, variable=form.variable)
        before, after = file.helper("_num_workers", template, site) + "(", ")"
    else:
        at = form.anchor if site in form.shortened and form.anchor else site
        before, after = reading(file, form.variable, at), "))"
    if clamp := _CLAMPS.get(form.limits[site]):
        return f"{clamp}({before}", f"{after}, 1)"
    return before, after


def _define_variable(form: FileOverrides, file: FileEditor) -> None:
    assert form.anchor
    if not file.first_time(form):
        return
    site = form.shortened[0]
    code = f"{form.name} = {file.text(site).join(_around(form, file, site))}"
    if reason := form.limits[site].value:
        code = f"# {reason}\n{code}"
    if not form.is_constant:
        file.insert_before(form.anchor, code)
        return
    body = block_of(form.anchor)
    imports = [s for s in body[: body.index(form.anchor)] if isinstance(s, IMPORTS)]
    if imports and stands_alone(imports[-1]):
        file.insert_after(imports[-1], f"\n{code}")
    else:
        file.define(code, form.anchor)


def reading(file: FileEditor, variable: str, at: ast.AST) -> str:
    """The expression that reads the environment, up to its default."""
    return f"int({file.import_module('os', at)}.environ.get({file.style.string(variable)}, "


_LOOSE = (ast.IfExp, ast.BoolOp, ast.Lambda, ast.NamedExpr)


def give_way(file: FileEditor, option: Option, count: str) -> None:
    value = option.value
    opening, closing = ("(", ")") if isinstance(value, _LOOSE) else ("", "")
    if option.name == "prefetch_factor":
        _leave_out(file, option, count)
    elif option.name != "persistent_workers":
        neutral = "0" if option.name == "timeout" else "None"
        file.wrap(value, opening, f"{closing} if {count} else {neutral}")
    elif isinstance(value, ast.Constant):
        file.replace(value, f"{count} > 0")
    else:
        file.wrap(value, opening, f"{closing} and {count} > 0")


def _leave_out(file: FileEditor, option: Option, count: str) -> None:
    """No value of `prefetch_factor` suits both old and new torch when there are no workers."""
    value, owner = option.value, parent(option.value)
    closing = f"}} if {count} else {{}})"
    if isinstance(owner, ast.keyword):
        file.replace(owner, f"**({{{file.style.string(option.name)}: {file.text(value)}{closing}")
    elif isinstance(owner, ast.Dict) and (key := owner.keys[owner.values.index(value)]):
        file.replace_entry(value, f"({{{file.text(key)}: {file.text(value)}{closing}")
    else:
        statement = statement_of(value)
        if statement is not owner and statement is not parent(owner):
            raise Unsafe(f"leave out `{option.name}` on line {value.lineno} when the count is 0")
        file.replace_statement(statement, f"if {count}:\n{file.style.indent}{file.text(statement)}")
