"""Which file an import statement means, in a repository that may hold several projects."""

from __future__ import annotations

import ast
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

from ..library.checkpoints import STATE_MODULE
from ..library.handles import OBJECTS_MODULE
from ..library.inheritance import WORKER_MODULE
from ..library.names import WELL_KNOWN
from ..syntax.nodes import parent, start, under_main_guard
from ..syntax.scopes import Module, module_of, scope_of
from ..syntax.spellings import IMPORTED_FROM, IMPORTED_NAME, STAR_IMPORTED
from .memo import Part, query
from .search_path import added_folders
from .strings import overlap
from .values import External, RepoModule, Value

_HELPERS = {
    STATE_MODULE: {"to_state", "from_state"},
    WORKER_MODULE: {"inherit", "inherit_call"},
    OBJECTS_MODULE: {"made_again", "left_behind"},
}


def stem_of(module: Module) -> str:
    """The path by which a module is imported: no suffix, and a package's folder."""
    return _stem(module.path)


@cache
def _stem(path: str) -> str:
    stem = posixpath.splitext(path)[0]
    return posixpath.dirname(stem) if posixpath.basename(stem) == "__init__" else stem


def _lineage(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = posixpath.dirname(folder)
    yield ""


def _shared_depth(first: str, second: str) -> int:
    return len(posixpath.commonprefix([first.split("/"), second.split("/")]))


def _aliases_naming(importer: Module, word: str) -> list[ast.alias]:
    named = importer.aliases_by_word
    return sorted({*named.get(word, ()), *named.get("", ())}, key=start)


def helper_in(module: Module) -> str | None:
    """The name of the added module that this is. Such a module counts as a library."""
    name = posixpath.basename(module.path).removesuffix(".py")
    is_ours = name in _HELPERS and _HELPERS[name] <= module.scope.bindings.keys()
    return name if is_ours else None


def as_imported(found: RepoModule) -> RepoModule | External:
    helper = found.module and helper_in(found.module)
    return External(helper) if helper else found


class Imports(Part):
    @cached_property
    def _by_stem(self) -> dict[str, RepoModule]:
        found: dict[str, RepoModule] = {}
        for module in self.project.modules.values():
            if not module.path.endswith(".py"):
                continue
            for folder in _lineage(posixpath.dirname(module.path)):
                found.setdefault(folder, RepoModule(folder, None))
            stem = stem_of(module)
            if not (stem in found and found[stem].module) or module.path.endswith("__init__.py"):
                found[stem] = RepoModule(stem, module)
        for link, target in self.project.tree.links.items():
            link, target = link.removesuffix(".py"), target.removesuffix(".py")
            for stem, linked in list(found.items()):
                if f"{stem}/".startswith(f"{target}/"):
                    found.setdefault(link + stem.removeprefix(target), linked)
            for folder in _lineage(posixpath.dirname(link)):
                found.setdefault(folder, RepoModule(folder, None))
        return found

    @cached_property
    def _homes(self) -> dict[str, list[str]]:
        """For each top-level name, the folders from which it could be imported."""
        homes = defaultdict(list)
        for stem in self._by_stem:
            homes[posixpath.basename(stem)].append(posixpath.dirname(stem))
        return homes

    @cached_property
    def _own_folders(self) -> set[str]:
        folders = {posixpath.dirname(source.path) for source in self.project.tree.files}
        return {each for folder in folders for each in _lineage(folder)}

    @cached_property
    def _added(self) -> dict[Module, list[str]]:
        editors = [m for m in self.project.modules.values() if "sys.path" in m.source.text]
        return {module: added_folders(module) for module in editors}

    @cached_property
    def _added_folders(self) -> list[tuple[Module, str]]:
        return [(module, folder) for module, folders in self._added.items() for folder in folders]

    def value_of(self, module: Module) -> RepoModule:
        return RepoModule(stem_of(module), module)

    def submodule(self, package: RepoModule, name: str) -> RepoModule | None:
        found = self._by_stem.get(posixpath.join(package.stem, name))
        if found and found.module:
            self.memo.depend_on(found.module)
        return found

    def submodules(self, package: RepoModule, pattern: str) -> list[RepoModule]:
        """Those whose name fits one of `strings`' patterns."""
        stems = map(posixpath.split, self._by_stem)
        names = (name for home, name in stems if home == package.stem and overlap(pattern, name))
        return [each for name in names if (each := self.submodule(package, name)) and each.module]

    def source_of(self, alias: ast.alias) -> RepoModule | External:
        """The module that is named after `import` or, in a from-import, after `from`."""
        statement, importer = parent(alias), module_of(alias)
        if isinstance(statement, ast.ImportFrom):
            return self.resolve(importer, statement.module or "", statement.level)
        return self.resolve(importer, alias.name, 0)

    @query(External("?"), is_table=True)
    def resolve(self, importer: Module, name: str, level: int) -> RepoModule | External:
        found = self._search(importer, name, level)
        if isinstance(found, RepoModule) and found.module:
            self.memo.depend_on(found.module)
            return as_imported(found)
        return found

    def _search(self, importer: Module, name: str, level: int) -> RepoModule | External:
        relative = name.replace(".", "/")
        if name == "__main__" and (notebook := self._notebook_of(importer)):
            return self.value_of(notebook)
        if level:
            folder = posixpath.dirname(importer.path)
            stem = posixpath.normpath(posixpath.join(folder, *[".."] * (level - 1), relative))
            return self._by_stem.get("" if stem == "." else stem, External("?"))
        found = [
            candidate
            for root in self._roots(importer, name.partition(".")[0])
            if (candidate := self._by_stem.get(posixpath.join(root, relative)))
        ]
        # As in Python, a folder without __init__.py loses to a module later on the path.
        for candidate in found:
            # A file that seems to import itself means a library, but a top package means itself.
            is_top = self.is_package(candidate.stem) and not self.is_package(
                posixpath.dirname(candidate.stem)
            )
            if candidate.module and (candidate.module is not importer or "." in name or is_top):
                return candidate
        top, _, rest = relative.partition("/")
        if top == self.project.tree.root.name and self.is_package("") and rest in self._by_stem:
            return self._by_stem[rest]
        # `from proj.proj.x import *` in the clone `proj`, whatever the folder is called today.
        if rest.startswith(f"{top}/") and rest in self._by_stem and not self.is_library(top):
            return self._by_stem[rest]
        folders = [candidate for candidate in found if not candidate.module]
        if folders and not self.is_library(top):
            return folders[0]
        unknown = External(self.project.library.canonical(name))
        # A namespace package, whose parts are installed from several folders.
        parts = [e for e in self.meanings(unknown) if not self.is_package(e.stem[: -len(rest) - 1])]
        return parts[0] if rest and len(parts) == 1 else unknown

    def _notebook_of(self, module: Module) -> Module | None:
        """The one notebook that alone imports a module, and so is its `__main__`."""
        word = posixpath.basename(stem_of(module))
        users = [each for each in self.project.spelling(word, IMPORTED_FROM) if each is not module]
        notebooks = [each for each in users if each.source.is_notebook]
        folder = posixpath.dirname(module.path)
        beside = [each for each in notebooks if posixpath.dirname(each.path) == folder]
        return beside[0] if len(beside) == 1 else None

    def _roots(self, importer: Module, top: str) -> list[str]:
        """The folders to search, likeliest first."""
        homes = self._homes.get(top)
        if not homes:
            return []
        here = posixpath.dirname(importer.path)
        lineage = list(_lineage(here))
        outside = [folder for folder in lineage if not self.is_package(folder)]
        if self.is_library(top):
            return [] if top in sys.stdlib_module_names else outside
        own = [here] if importer.mentions("__main__") else []
        added = [(m.path, folder) for m, folder in self._added_folders if folder in homes]
        added.sort(key=lambda each: -_shared_depth(each[0], importer.path))
        roots = [
            *own,
            *outside[:1],
            *self._added.get(importer, []),
            *self.project.settings.import_roots,
            *outside[1:],
            *reversed(lineage),
            *(folder for _, folder in added),
        ]
        # An installed `src` layout, or PYTHONPATH set by a shell script.
        others = [home for home in homes if not self.is_package(home)]
        # An ignored folder often holds a copy of the project, saved with a run.
        others = [home for home in others if home in self._own_folders] or others
        others.sort(key=lambda home: -_shared_depth(home, here))
        if len(others) == 1 or (
            others and _shared_depth(others[0], here) > _shared_depth(others[1], here)
        ):
            roots.append(others[0])
        return [root for root in dict.fromkeys(roots) if root in homes]

    def is_package(self, folder: str) -> bool:
        return posixpath.join(folder, "__init__.py") in self.project.modules

    @staticmethod
    def is_standard(top: str) -> bool:
        return top in sys.stdlib_module_names

    @staticmethod
    def is_library(top: str) -> bool:
        return top in sys.stdlib_module_names or top in WELL_KNOWN

    def imported_by(self, alias: ast.alias) -> list[Module]:
        """The repository modules that this import runs directly."""
        source = self.source_of(alias)
        found: list[RepoModule | None] = [*self.meanings(source)]
        if isinstance(parent(alias), ast.ImportFrom):
            found += [self.submodule(each, alias.name) for each in self.meanings(source)]
        return [each.module for each in found if each and each.module]

    def meanings(self, source: Value) -> list[RepoModule]:
        """A name that fits several files equally well may mean each, given the right PYTHONPATH."""
        if not isinstance(source, External):
            return [source] if isinstance(source, RepoModule) else []
        top, relative = source.name.partition(".")[0], source.name.replace(".", "/")
        homes = () if self.is_library(top) else self._homes.get(top, ())
        stems = (posixpath.join(home, relative) for home in homes if not self.is_package(home))
        return [self._by_stem[stem] for stem in stems if stem in self._by_stem]

    @query([], is_table=True)
    def importers(self, module: Module) -> list[ast.alias]:
        """Every import, in another file, that names this module."""
        found = (*self._imports(module, IMPORTED_NAME), *self._imports(module, IMPORTED_FROM))
        return list(dict.fromkeys(found))

    @query(True, is_table=True)
    def is_imported(self, module: Module) -> bool:
        """Whether it has `importers`. That opens one of their files, and not all."""
        word = self.word_for(module)
        return any(
            module in self.imported_by(alias)
            for pattern in (IMPORTED_FROM, IMPORTED_NAME)
            for importer in self.memo.each(self.project.spelling(word, pattern))
            if importer is not module
            for alias in _aliases_naming(importer, word)
        )

    @query(False, is_table=True)
    def is_imported_late(self, module: Module) -> bool:
        """Whether it is first imported by a function or under a main guard, whoever does that."""
        importers = self.importers(module)
        early = (a for a in importers if not (scope_of(a).function or under_main_guard(a)))
        return bool(importers) and all(self.is_imported_late(module_of(each)) for each in early)

    def star_importers(self, module: Module) -> list[ast.alias]:
        if not self.project.spelling(self.word_for(module), STAR_IMPORTED):
            return []
        return [alias for alias in self._imports(module, STAR_IMPORTED) if alias.name == "*"]

    def star_reach(self, module: Module) -> list[Module]:
        """The module, and those that would get a new public name of it."""
        found = [module]
        for each in found:
            takers = () if "__all__" in each.scope.bindings else self.star_importers(each)
            found += [m for m in dict.fromkeys(map(module_of, takers)) if m not in found]
        return found

    @query([], is_table=True)
    def binders(self, module: Module) -> list[ast.alias]:
        """The imports that give the module itself, or its package, as opposed to its members."""
        return [
            alias
            for alias in self._imports(module, IMPORTED_NAME)
            if isinstance(parent(alias), ast.Import)
            or self.source_of(alias) != self.value_of(module)
        ]

    def _imports(self, module: Module, pattern: re.Pattern[str]) -> list[ast.alias]:
        return self._imports_naming(self.word_for(module), pattern).get(module, [])

    def word_for(self, module: Module) -> str:
        return stem_of(module).rpartition("/")[2] or self.project.tree.root.name

    @query({}, is_table=True)
    def _imports_naming(self, word: str, pattern: re.Pattern[str]) -> dict[Module, list[ast.alias]]:
        found = defaultdict(list)
        for importer in self.memo.each(self.project.spelling(word, pattern)):
            for alias in _aliases_naming(importer, word):
                for module in self.imported_by(alias):
                    if module is not importer:
                        found[module].append(alias)
        return found

    def is_loaded_by(self, module: Module, script: Module, by_registry: bool = True) -> bool:
        """Whether a script may import a module. One that nothing names may be in a registry."""
        loaders = None if module is script else self._loaders(module, by_registry)
        return loaders is None or script in loaders

    @query(None, is_table=True)
    def _loaders(self, module: Module, by_registry: bool) -> set[Module] | None:
        """None if any script may be one."""
        pending, seen = [module], {module}
        for each in pending:
            found = dict.fromkeys(map(module_of, self.importers(each)))
            is_unnamed = not (found or each.mentions("__main__"))
            # A package runs whenever one of its modules is imported.
            is_package = each.path.endswith("__init__.py")
            if is_unnamed if by_registry else is_package:
                return None
            pending += [importer for importer in found if importer not in seen]
            seen.update(found)
        return seen
