"""Parse the code that is never edited or reported, and keep the text of what is not parsed."""

import contextlib
import os
import posixpath
import re
from collections.abc import Iterable
from itertools import chain, count, islice
from pathlib import Path

from . import limits
from .causes import Unreadable
from .decoding import decode_text
from .embedded import EmbeddedCode, in_cell, in_shell
from .file import Skipped, SourceFile
from .git import GitError
from .left_out import LeftOut
from .notebook import read_file
from .sparse import outside_checkout
from .walk import is_shell

_MAX_SNIPPETS = 100
_REACHES_IN = re.compile(rb"\bimport|sys\.path|PYTHONPATH|load\(")
_FULL = "past the limit on code that is only read"


class Readers:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: list[SourceFile] = []
        self.unread: list[Skipped] = []
        # Of every file that is known, whether or not it is parsed.
        self.paths: set[str] = set()
        self._bytes_left = limits.MAX_READER_BYTES
        self._code_left = limits.MAX_READER_CODE
        self._text_left = limits.MAX_UNREAD_BYTES

    def read(self, left_out: LeftOut, own: list[SourceFile]) -> None:
        try:
            absent = outside_checkout(self.root)
        except GitError as error:
            absent = {}
            self.unread.append(Skipped(".", f"the sparse checkout cannot be listed: {error}"))
        self.paths.update(left_out.files, absent, (file.path for file in own))
        for file in own:
            self._add_cells(file)
        for path, data in absent.items():
            if data is None:
                self.unread.append(Skipped(path, "outside the sparse checkout, and not at hand"))
            else:
                self._add(path, "outside the sparse checkout", data)
        for path, what in left_out.files.items():
            self._add(path, what)

    def give_up(self, path: str, error: Exception, data: bytes | None = None) -> None:
        self.paths.add(path)
        text = None
        with contextlib.suppress(Unreadable, MemoryError):
            data = limits.read_bytes(self.root / path, self._text_left) if data is None else data
            limits.check_bytes(len(data), self._text_left)
            self._text_left -= len(data)
            text = decode_text(data)
            if path.endswith(".ipynb"):
                text = text.replace("\\n", "\n").replace('\\"', '"')
        self.unread.append(
            Skipped(path, str(error) or "there is not enough memory to read it", text)
        )

    def _add(self, path: str, what: str, data: bytes | None = None) -> None:
        try:
            if data is None:
                limit = min(limits.max_bytes(path), self._bytes_left)
                data = limits.read_bytes(self.root / path, limit)
                self._bytes_left -= len(data)
            limits.check_bytes(len(data), limits.max_bytes(path))
            if path.startswith("../") and not self._is_named_in(data):
                return
            if is_shell(path, data):
                self._add_snippets(path, what, in_shell(decode_text(data)), data)
            else:
                self._add_cells(self._parse(path, what, data))
        except (Unreadable, MemoryError) as error:
            self.give_up(path, error, data)

    def _is_named_in(self, data: bytes) -> bool:
        """Code around the analysed folder must name it, to import from it or load its files."""
        name = re.compile(rb"\b%s\b" % re.escape(os.fsencode(self.root.name)))
        return any(name.search(line) and _REACHES_IN.search(line) for line in data.splitlines())

    def _parse(self, path: str, what: str, data: bytes) -> SourceFile:
        # Most of a notebook's bytes are outputs.
        size = 1 if path.endswith(".ipynb") else len(data)
        if size > self._code_left or len(self.files) >= limits.MAX_READERS:
            raise Unreadable(_FULL)
        self._code_left -= size
        file = read_file(path, data)
        self._code_left -= len(file.text) if file.is_notebook else 0
        file.read_only = what
        self.files.append(file)
        self.unread += [file.left_out] if file.left_out else []
        return file

    def _add_cells(self, file: SourceFile) -> None:
        if cells := file.magic_cells:
            snippets = chain.from_iterable(map(in_cell, cells))
            text = "\n".join(cells).encode(errors="replace")
            self._add_snippets(file.path, "a notebook's cell", snippets, text)

    def _add_snippets(
        self, host: str, what: str, snippets: Iterable[EmbeddedCode], data: bytes
    ) -> None:
        """One that is written to a file gets that file's path if it is free, so imports find it."""
        fault = None
        names = (f"{host}#{number}" for number in count(2))
        is_free = not host.endswith(".ipynb")
        for number, (code, target) in enumerate(islice(snippets, _MAX_SNIPPETS + 1)):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(host), target))
            if target and path not in self.paths and not path.startswith("/"):
                phrase = f"written by {host}"
            else:
                path, phrase, is_free = host if is_free else next(names), what, False
            self.paths.add(path)
            try:
                if code is None or number == _MAX_SNIPPETS:
                    raise Unreadable("it runs Python that could not be picked out")
                self._parse(path, phrase, code.encode(errors="replace"))
            except (Unreadable, MemoryError) as error:
                fault = fault or error
        if fault:
            self.give_up(host, fault, data)
