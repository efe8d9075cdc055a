"""A script's own class is saved as `__main__.Name`, which means nothing in another script."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.placement import import_names
from fixit_pickle.analysis.flow.values import Flow, Instance, Step
from fixit_pickle.analysis.library.boundaries import Slot
from fixit_pickle.analysis.library.effects import Effect
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    DEFINITIONS,
    IMPORTS,
    is_main_guard,
)
from fixit_pickle.analysis.syntax.scopes import Scope, module_of
from fixit_pickle.engine.decision import decided
from fixit_pickle.engine.rule import Finding, Fix, Unsafe

from .edit import import_class
from .pairing import Pairing
from .paths import PathMatch, best_match
from .saves import path_patterns

_DESCRIPTION = (
    "The script that loads the file now imports the class, so that `__main__` has it there too. "
    "Files that exist already load as they are."
)


def classes_of_main(project: Project, pairing: Pairing) -> Iterator[Finding]:
    seen = set()
    for save, flow, load in (*_checkpoints(pairing), *_pickles(project)):
        reader = module_of(load)
        if reader is module_of(save) or project.imports.is_imported(reader):
            continue
        held = project.pickling.parts_of(flow, save)
        for cls in (each.value.cls.scope for each in held if isinstance(each.value, Instance)):
            home = cls.module
            if (cls, reader) in seen or cls.is_local or reader is home or reader.mentions(cls.name):
                continue
            if project.flow.exported(reader, cls.name):
                continue
            is_run = home is module_of(save) or not project.imports.is_imported(home)
            if is_run and "__main__" in import_names(project, home):
                seen.add((cls, reader))
                yield decided(
                    cls.node,
                    f"`{cls.name}` is saved as `__main__.{cls.name}`, which {reader.path} can't "
                    "find when it loads the file (AttributeError).",
                    [Step(save, "saved here"), Step(load, "loaded here")],
                    partial(_fix, project, cls, load),
                )


def _checkpoints(pairing: Pairing) -> Iterator[tuple[ast.expr, Flow, ast.expr]]:
    for load, pairs in pairing.pairs_of.items():
        for save in (p.save for p in pairs if p.is_evident or len(pairs) == 1):
            if save.entries or save.foreign or module_of(save.node).mentions("to_state"):
                yield save.node, save.flow, load.nodes[-1]


def _pickles(project: Project) -> Iterator[tuple[ast.expr, Flow, ast.expr]]:
    dumps = project.callers.of_library("pickle.dump")
    dumps = [d for d in dumps if "__main__" in import_names(project, module_of(d.node))]
    for dump in (each for each in dumps if module_of(each.node).mentions("class")):
        written = path_patterns(project, dump, Slot(1, "file"))
        for load in project.callers.of_library("pickle.load"):
            read = path_patterns(project, load, Slot(0, "file"))
            if any(best_match(written, each) >= PathMatch.SIMILAR for each in read):
                yield dump.node, project.calls.argument(dump, Slot(0, "obj")).flow, load.node


def _fix(project: Project, cls: Scope, load: ast.expr) -> Fix:
    folder, _, name = cls.module.path.removesuffix(".py").rpartition("/")
    body = cls.module.source.tree.body
    work = [s for s in body if not isinstance(s, (*DEFINITIONS, *IMPORTS)) and not is_main_guard(s)]
    is_quiet = not any(project.effects.of(s).keys() - {Effect.NONE} for s in work)
    is_beside = module_of(load).path.rpartition("/")[0] == folder and name.isidentifier()
    if not (is_quiet and is_beside) or any("parse_" in ast.unparse(each) for each in work):
        raise Unsafe(
            f"Move `{cls.name}` into a module that both scripts import by name, or save plain "
            "data in its place."
        )
    return Fix(_DESCRIPTION, partial(import_class, f"from {name} import {cls.name}", load))
