"""List the code in what a project leaves out. It may be a data set, so the search is bounded."""

import contextlib
import os
import posixpath
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from . import limits
from .causes import Unreadable
from .decoding import decode_text
from .file import Skipped
from .project_root import folders_around, is_catch_all
from .walk import ENVIRONMENT_MARKS, Listing, candidates, fault_of_link, is_link

# Caches, and copies of the project that a build or a run made. A package may have such a name.
_GENERATED = re.compile(r"(^|/)(_?build|dist|wandb|mlruns|\.\w*cache|[^/]*\.egg(-info)?)/$")


class LeftOut:
    def __init__(self, root: Path, listing: Listing) -> None:
        self.root = root
        # Path -> what it is. Files that are left out one by one come first.
        self.files: dict[str, str] = {}
        self.unread = list(listing.closed)
        self._links: list[str] = []
        self._room = limits.MAX_ENTRIES
        tops = list(listing.left_out)
        for depth, folder in enumerate(folders_around(root), 1):
            above, inner = "../" * depth, root.relative_to(folder)
            # From out there, the analysed folder is imported by its name.
            self._links.append(f"{above}{inner.as_posix()}/")
            paths = self._list(above, limits.MAX_FOLDER_ENTRIES, above)
            own = f"{above}{inner.parts[0]}/"
            tops += [(path, "outside the analysed folder") for path in paths if path != own]
        has_projects = not is_catch_all(root)
        for path, what in sorted(tops, key=lambda top: top[0].endswith("/")):
            if has_projects or not path.endswith("/") or what == "a link":
                self._search(path, what)

    def _search(self, top: str, what: str) -> None:
        floor = max(self._room - limits.MAX_FOLDER_ENTRIES, 0)
        pending = deque([top])
        while pending:
            path = pending.popleft()
            if is_link(self.root / path):
                self._add_link(path)
            elif path.endswith("/"):
                pending += self._list(path, self._room - floor, top)
            elif path.endswith(".gitmodules"):
                self._add_submodules(path)
            else:
                self.files[path] = what

    def _list(self, folder: str, room: int, top: str) -> list[str]:
        def has(name: str) -> bool:
            return os.path.exists(self.root / folder / name)

        room = max(room, 0)
        if room and any(map(has, (*ENVIRONMENT_MARKS, "CACHEDIR.TAG"))):
            return []
        if _GENERATED.search(folder) and not has("__init__.py"):
            return []
        try:
            with os.scandir(self.root / folder) as scan:
                entries = {entry.name: entry for entry in islice(scan, room)}
        except OSError as error:
            self.unread.append(Skipped(folder.rstrip("/"), f"cannot be listed: {error.strerror}"))
            return []
        self._room -= len(entries)
        cut = Skipped(top.rstrip("/"), "it holds too many files to search them all for code")
        if len(entries) == room and cut not in self.unread[-1:]:
            self.unread.append(cut)
        return [folder + name for name, _ in candidates(entries)]

    def _add_link(self, path: str) -> None:
        if not (fault := fault_of_link(self.root, self.root / path)):
            self._links.append(path)
        else:
            text = None if os.path.exists(self.root / path) else ""
            self.unread.append(Skipped(path.rstrip("/"), fault, text))

    def _add_submodules(self, file: str) -> None:
        """.gitmodules is in a ZIP download too, where there is no git to ask."""
        with contextlib.suppress(Unreadable):
            text = decode_text(limits.read_bytes(self.root / file, limits.MAX_SETTINGS_BYTES))
            for name in re.findall(r'^[ \t]*path *= *"?([^"\r\n\0]+)', text, re.M):
                path = posixpath.join(posixpath.dirname(file), name.strip())
                with contextlib.suppress(OSError), os.scandir(self.root / path) as scan:
                    if any(scan):
                        continue
                self.unread.append(Skipped(path, "a submodule that is not checked out"))

    def links_to(self, paths: Iterable[str]) -> dict[str, str]:
        """The other paths that links give to the Python files among these."""
        real = {path: path for path in paths if path.endswith(".py")}
        targets = {
            link: Path(os.path.realpath(self.root / link)).relative_to(self.root).as_posix()
            for link in self._links
        }
        links = {link: target for link, target in targets.items() if target in real}
        real |= links
        ordered = sorted(real)
        for link, target in targets.items():
            if link.endswith(".py") and link not in links:
                self.unread.append(Skipped(link, "a link to a file that is not read"))
            elif link.endswith("/") and len(links) >= limits.MAX_LINKS:
                self.unread.append(Skipped(link.rstrip("/"), "there are too many links"))
            elif link.endswith("/"):
                prefix = "" if target == "." else f"{target}/"
                after = (ordered[i] for i in range(bisect_left(ordered, prefix), len(ordered)))
                for path in after:
                    if not path.startswith(prefix):
                        break
                    if not path.startswith("../"):
                        links[link + path.removeprefix(prefix)] = real[path]
        return links
