"""Spell torch's `async=True` as `non_blocking=True`, so that the file parses again."""

from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.scopes import Module
from fixit_pickle.editing.editor import Editor
from fixit_pickle.engine.rule import Finding, Fix, Rule

_MESSAGE = "`async` is a keyword since Python 3.7, so this file does not parse."
_DESCRIPTION = "torch has called this argument `non_blocking` since 0.4."


def check(project: Project) -> Iterator[Finding]:
    for module in project.modules.values():
        if module.source.respelt and module.scope:
            fix = Fix(_DESCRIPTION, partial(_respell, module))
            yield from (Finding(keyword, _MESSAGE, fix=fix) for keyword in module.source.respelt)


def _respell(module: Module, editor: Editor) -> None:
    editor.write_as_read(module)


RULE = Rule(
    name="async-keyword",
    summary="Spell `cuda(async=True)` as `non_blocking=True`, so that the file parses.",
    subject="Replace async= with non_blocking=",
    order=0,
    check=check,
    prepares=True,
    runs_with_others=True,
    errors=("SyntaxError: invalid syntax",),
    before="def to_device(batch):\n    return batch.cuda(async=True)\n",
    after="def to_device(batch):\n    return batch.cuda(non_blocking=True)\n",
)
