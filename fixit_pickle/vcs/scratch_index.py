"""What `git add` would store, asked of git itself in an index of our own."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from ..source.git import git
from ..source.worktree import git_folder

_SETTINGS = """
    core.splitIndex=false core.sparseCheckout=false core.ignoreStat=false core.fileMode=false
    core.safecrlf=false core.longpaths=true i18n.commitEncoding=UTF-8
""".split()
# A filter may name its script or its key by a relative path. git runs it in `sh` on every system.
_IN_REAL_TREE = 'export GIT_WORK_TREE="$FIXIT_PICKLE_TOP"; cd "$GIT_WORK_TREE" || exit; '


class ScratchIndex:
    """Paths are relative to `top`."""

    def __init__(self, top: Path, folder: Path) -> None:
        self.top, self._tree = top.absolute(), folder / "tree"
        self._env = {"GIT_INDEX_FILE": str(folder / "index"), "FIXIT_PICKLE_TOP": str(self.top)}

    def run(self, *args: str, stdin: str | bytes = b"") -> str:
        return git(self.top, *args, settings=_options(_SETTINGS), stdin=stdin, env=self._env)

    def add(self, files: Mapping[str, bytes]) -> None:
        """As if the work tree held these bytes. It takes a tree of its own to show them to git."""
        for path, data in files.items():
            (self._tree / path).parent.mkdir(parents=True, exist_ok=True)
            (self._tree / path).write_bytes(data)
            for attributes in (folder / ".gitattributes" for folder in Path(path).parents):
                if (self.top / attributes).is_file() and not (self.top / attributes).is_symlink():
                    shutil.copyfile(self.top / attributes, self._tree / attributes)
        trees = (f"--git-dir={git_folder(self.top)}", f"--work-tree={self._tree}")
        settings = (*trees, *_options([*_SETTINGS, *self._anchored_settings]))
        update = ("update-index", "--add", "-z", "--stdin")
        git(self._tree, *update, settings=settings, stdin=terminated(files), env=self._env)

    def filtered_sources(self, edited: Collection[str]) -> set[str]:
        """The Python files, and the other edited ones, that pass through a clean filter."""
        if not self._filters:
            return set()
        tracked = self.run("ls-files", "-z").split("\0")
        sources = (path for path in tracked if path.endswith(".py") or path in edited)
        found = self.run("check-attr", "-z", "--stdin", "filter", stdin=terminated(sources))
        words, names = found.split("\0"), {key.rpartition(".")[0] for key in self._filters}
        return {p for p, n in zip(words[::3], words[2::3], strict=False) if f"filter.{n}" in names}

    @cached_property
    def _filters(self) -> dict[str, str]:
        keys = r"^filter\..*\.(clean|process)$"
        found = git(self.top, "config", "-z", "--get-regexp", keys, may_say_no=True)
        commands = dict(each.partition("\n")[::2] for each in found.split("\0"))
        return {key: command for key, command in commands.items() if command}

    @cached_property
    def _anchored_settings(self) -> list[str]:
        """Those that would mean something else away from the real work tree."""
        settings = [f"{key}={_IN_REAL_TREE}{command}" for key, command in self._filters.items()]
        if file := git(self.top, "config", "--type=path", "core.attributesFile", may_say_no=True):
            settings.append(f"core.attributesFile={os.path.join(self.top, file)}")
        return settings


@contextlib.contextmanager
def scratch_index(top: Path, commit: str) -> Iterator[ScratchIndex]:
    """It starts with the commit's files, whose line ends decide what git does to new ones."""
    with tempfile.TemporaryDirectory() as folder:
        index = ScratchIndex(top, Path(folder).absolute())
        index.run("read-tree", commit)
        yield index


def terminated(paths: Iterable[str]) -> str:
    return "".join(f"{path}\0" for path in paths)


def _options(settings: Iterable[str]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]
