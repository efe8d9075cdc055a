"""Code that could not be parsed or reached. Its words say what it may use."""

from __future__ import annotations

import ast
import posixpath
import re
from functools import lru_cache

from ...source.file import Skipped
from ..library.boundaries import NAME_LOADERS, PATH_LOADERS
from ..syntax.scopes import WORD, Module, Scope, module_of
from ..syntax.spellings import IMPORTED_FROM, IMPORTED_NAME
from .gaps import Cause, lose
from .memo import Part, query, shared_step

# The rest of an import's line, or the first word of any line, which may continue one.
_OF_IMPORT = re.compile(r"(?m)(?:^[ \t(]*|\b)(?:import|from|import_module)\b[^\n#]*|^[ \t(]*[\w-]+")
_PYTHON_2_PRINT = r"(?m)^[ \t]*print +[\w'\"]"


@lru_cache(4096)
def _words_of_imports(text: str) -> frozenset[str]:
    return frozenset(WORD.findall(" ".join(_OF_IMPORT.findall(text))))


@lru_cache(4096)
def _may_have(file: Skipped, pattern: str) -> bool:
    return file.text is None or bool(re.search(pattern, file.text))


class UnreadCode(Part):
    """Each `check` method leaves a gap at `at` if such code may do that, and says whether."""

    def check_global(self, module: Module, name: str, at: ast.AST) -> bool:
        """Whether it may use a module's global."""
        return self._lose(self._importers(module), rf"\b{name}\b", f"use `{name}`", at)

    def check_words(self, words: tuple[str, ...], at: ast.AST) -> bool:
        """Whether it may do something that needs one of these words to an object made at `at`."""
        return any(
            self._lose(self._naming(word, module_of(at)), "", f"use `{word}`", at) for word in words
        )

    def check_import(self, module: Module, at: ast.AST) -> bool:
        return self._lose(self._importers(module), "", f"import {module.path}", at)

    def check_member(self, cls: Scope | None, name: str, at: ast.AST) -> bool:
        """Whether it may use an attribute of a class's objects, or else of one made at `at`."""
        if not self.project.tree.unread:
            return False
        if not (related := self._naming(name, cls.module if cls else module_of(at))):
            return False
        pattern = rf"(?<!\bself)\.{name}\b|['\"]{name}['\"]"
        if cls:
            family = "|".join(each.name for each in self.project.classes.family(cls))
            pattern += rf"|\bclass\s+\w+\s*\([^)]*\b({family})\b[\s\S]*\.{name}\b"
        # Code calls these through Python's syntax, which shows nothing of how they work.
        related = [each for each in related if each.text is not None or not name.endswith("__")]
        return self._lose(related, pattern, f"use `.{name}`", at)

    def check_call(self, function: Scope, at: ast.AST) -> bool:
        cls = function.owner_class
        if not self.project.tree.unread or function.is_local or not function.name.isidentifier():
            return False
        if cls and function.name != "__init__":
            return self.check_member(cls, function.name, at)
        named = [cls, *self.project.classes.subclasses(cls)] if cls else [function]
        return any(
            self._lose(self._naming(each.name, each.module), "", f"call `{each.name}`", at)
            for each in named
        )

    def check_source(self, imported: str, at: ast.AST) -> bool:
        """Whether an import that matches no file which was read means one that was not."""
        ending = f"/{imported.replace('.', '/')}.py"
        files = [each for each in self.project.tree.unread if f"/{each.path}".endswith(ending)]
        return self._lose(files, "", "define it", at)

    @query(True, is_table=True)
    def is_imported(self) -> bool:
        """Whether code that was read may import any of it. If not, it runs only by itself."""
        files = self.project.tree.unread
        if any(file.text is None or self._naming_file(file) for file in files):
            return True
        may_run = any(not _may_have(file, _PYTHON_2_PRINT) for file in files)
        loaders = (name.rpartition(".")[2] for name in NAME_LOADERS | PATH_LOADERS)
        return may_run and any(map(self.project.mentioning, loaders))

    def _naming_file(self, file: Skipped) -> list[Module]:
        stem = posixpath.basename(posixpath.splitext(file.path)[0].removesuffix("/__init__"))
        patterns = (IMPORTED_NAME, IMPORTED_FROM)
        return [module for each in patterns for module in self.project.spelling(stem, each)]

    @staticmethod
    def _lose(files: list[Skipped], pattern: str, action: str, at: ast.AST) -> bool:
        for file in files:
            if _may_have(file, pattern):
                lose(at, f"{file.path} could not be read, and may {action}", Cause.UNREAD)
                return True
        return False

    def _naming(self, word: str, module: Module) -> list[Skipped]:
        """Those that may have a word, and that a module's objects may get to."""
        return [each for each in self._with_word(word) if module in self._related(each)]

    @shared_step
    def _with_word(self, word: str) -> list[Skipped]:
        files = (
            each for each in self.project.tree.unread if each.text is None or word in each.text
        )
        return [each for each in files if _may_have(each, rf"\b{word}\b")]

    @query([], is_table=True)
    def _importers(self, module: Module) -> list[Skipped]:
        return [file for file in self.project.tree.unread if self._may_import(file, module)]

    def _may_import(self, file: Skipped, module: Module) -> bool:
        # A folder that was not read is another project, which shares only data files with this.
        if file.text is None:
            return file.path.endswith(".py")
        word = self.project.imports.word_for(module)
        return _words_of_imports(file.text).issuperset(WORD.findall(word))

    @query(frozenset(), is_table=True)
    def _related(self, file: Skipped) -> frozenset[Module]:
        """The modules that it imports or that import it, and all that those import."""
        project = self.project
        pending = [each for each in project.modules.values() if self._may_import(file, each)]
        pending += self._naming_file(file)
        found: set[Module] = set()
        for module in self.memo.each(pending):
            if module not in found:
                found.add(module)
                pending += self._imported_by(module)
        return frozenset(found)

    @shared_step
    def _imported_by(self, module: Module) -> list[Module]:
        self.memo.depend_on(module)
        found = map(self.project.imports.imported_by, module.index.aliases)
        return list({each: None for modules in found for each in modules})
