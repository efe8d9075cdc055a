"""The checks that every rewritten file must pass, whichever rule wrote it."""

import warnings
from collections import Counter

from ..analysis.project import Project
from ..analysis.syntax.layout import comments
from ..analysis.syntax.scopes import BUILTINS, Module, where
from ..editing.editor import FileEditor
from ..editing.edits import Unsafe
from ..source.causes import Unreadable
from ..source.file import SourceFile


def checked_result(file: FileEditor, project: Project) -> Module:
    """The edited file. Raises Unsafe if the edit broke it."""
    old = file.module
    try:
        new = Module(old.source.with_text(file.result()))
    except Unreadable as error:
        fault = "can't be written" if old.source.is_notebook else "would not parse"
        raise Unsafe(f"the rewritten {old.path} {fault} ({error})") from error
    except UnicodeError as error:
        raise Unsafe(f"the rewrite cannot be written in {old.source.encoding}") from error
    # A notebook's cells are compiled one by one, and may await.
    if not old.source.is_notebook and (problem := _compile_error(new.source)):
        fault = "does not compile" if _compile_error(old.source) else "would not compile"
        raise Unsafe(f"{old.path} {fault} ({problem})")
    kept = (each for text in (new.source.text, *file.exported) for each in comments(text))
    if lost := Counter(comments(old.source.text)) - Counter(kept):
        raise Unsafe(f"the rewrite would lose the comment {next(iter(lost))!r}")
    if undefined := _undefined_names(new) - _undefined_names(file.origin):
        raise Unsafe(f"the rewrite would leave `{min(undefined)}` undefined in {old.path}")
    for name, (binding, *_) in new.scope.bindings.items():
        if name not in old.scope.bindings:
            if search := project.exports.search_taking(old, name, type(binding)):
                raise Unsafe(
                    f"{where(search)} lists the code of {old.path}, and would find `{name}`"
                )
    return new


def _compile_error(source: SourceFile) -> str | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source.text, source.path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return str(error)
    return None


def _undefined_names(module: Module) -> set[str]:
    return {
        name
        for scope in module.index.scopes
        for name in {read.id for read in scope.reads} - BUILTINS
        if not scope.owner_of(name)
    }
