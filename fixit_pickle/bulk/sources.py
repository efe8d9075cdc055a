"""From what the user typed to a list of distinct repositories."""

import contextlib
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.request import url2pathname

from ..errors import Refusal
from ..source.git import GitError, git
from ..source.runs import other_run
from .address import HIDDEN, address_of, for_git, is_lone_url, is_url, without_secrets
from .credentials import scrubbed
from .failure import Failure
from .host import Host
from .list_file import read_list
from .repository import Repository
from .server import Server
from .workdir import is_workdir

_OWNER = re.compile(r"github:(?!.*\.git$)\s*(.*?)/*", re.IGNORECASE)
# Enough for host/owner/name.
_MAX_DEPTH = 3


@dataclass(frozen=True)
class Filter:
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    forks: bool = False

    def admits(self, repository: Repository) -> bool:
        # A row that was not understood may stand for a repository that --only would choose.
        is_unknown = not repository.url
        is_chosen = is_unknown or not self.only or _matches(repository.name, self.only)
        return is_chosen and not _matches(repository.name, self.skip)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    forms = (name.lower(), name.lower().rpartition("/")[2])
    return any(fnmatchcase(form, pattern.lower()) for pattern in patterns for form in forms)


@dataclass(frozen=True)
class Finder:
    server: Server
    # Called only for a `github:` source.
    host: Callable[[], Host]
    workdir: Path
    wanted: Filter
    # A run that pushes takes each working copy's origin in its place.
    pushes: bool
    warn: Callable[[str], None]

    def find(self, sources: Sequence[str]) -> list[Repository]:
        found: dict[str, Repository] = {}
        seen = 0
        for source in sources:
            for repository in self._expand(source):
                seen += 1
                if self.wanted.admits(repository):
                    found.setdefault(repository.identity, repository)
        if not found:
            raise Refusal(
                f"--only and --skip leave none of the {seen} repositories"
                if seen
                else f"no repositories in {', '.join(map(without_secrets, sources))}"
            )
        return list(found.values())

    def _expand(self, source: str) -> Iterator[Repository]:
        path = Path(os.path.expanduser(source))
        if not source or not os.path.exists(path):
            if not is_url(source):
                raise Refusal(
                    f"{without_secrets(source)!r} does not exist; give a folder, a list file, "
                    "a git URL or github:OWNER"
                )
            yield from self._listed(source, Path())
        elif not path.is_dir():
            yield from self._in_list(path)
        elif _is_repository(path):
            yield self._local(path, source)
        else:
            inside = list(self._below(path, path))
            if all(each.skipped for each in inside):
                raise Refusal(f"{source} is not a git repository, and holds none")
            yield from inside

    def _in_list(self, file: Path) -> Iterator[Repository]:
        home = file.parent if file.is_file() else Path()
        for place, entry, fault in read_list(file, lambda x: self._identity(x, home), self.warn):
            name = place
            try:
                for each in () if fault else self._listed(entry, home):
                    if each.failed and HIDDEN in each.source:
                        fault = each.failed
                    else:
                        yield each
            except (Refusal, OSError, ValueError, LookupError) as error:
                name, fault = without_secrets(entry), str(error)
            if fault:
                yield Repository(name, place, "", f"{file}/{name}", failed=fault)

    def _identity(self, cell: str, home: Path) -> str | None:
        """None unless the cell names a repository, and holds nothing else."""
        with contextlib.suppress(OSError, ValueError):
            if cell and (path := _path_of(cell, home)) and _is_repository(path):
                return os.path.realpath(path.parent if path.name == ".git" else path)
            if _OWNER.fullmatch(cell) and not re.search(r"[,;|\t]", cell):
                return cell.lower()
            if is_lone_url(cell) and not (repository := self._remote(cell)).failed:
                return repository.identity
        return None

    def _listed(self, entry: str, home: Path) -> Iterator[Repository]:
        if match := _OWNER.fullmatch(entry):
            yield from self._owned_by(match[1], without_secrets(entry))
        else:
            yield self._one(entry, home)

    def _one(self, entry: str, home: Path) -> Repository:
        shown = without_secrets(entry)
        if path := _path_of(entry, home):
            return self._local(path, shown if _is_file_url(entry) else entry)
        if not _is_remote(entry):
            return _unusable(home.absolute() / shown, shown, "does not exist")
        if for_git(entry).lower() != entry.lower():
            self.warn(f"{shown}: a login or query in a URL is not used; set GITHUB_TOKEN instead")
        return self._remote(entry)

    def _owned_by(self, owner: str, source: str) -> Iterator[Repository]:
        if not re.fullmatch(r"\w[\w-]*", owner):
            raise Refusal(f"{source!r}: write github:OWNER, and choose repositories with --only")
        try:
            for each in self.host().repositories(owner):
                unwanted = (
                    "a fork; --forks takes it" if each.fork and not self.wanted.forks else None
                )
                yield replace(
                    self._one(each.clone_url, Path()),
                    name=each.full_name,
                    source=source,
                    full_name=each.full_name,
                    skipped="archived" if each.archived else unwanted,
                )
        except Failure as failure:
            raise Refusal(scrubbed(f"cannot list {source}: {failure}")) from failure

    def _below(self, top: Path, folder: Path, depth: int = 1) -> Iterator[Repository]:
        try:
            children = sorted(child for child in folder.iterdir() if os.path.isdir(child))
        except OSError as error:
            yield _unusable(folder, str(folder), f"cannot be read: {error.strerror}")
            return
        for child in children:
            name = child.relative_to(top).as_posix().removesuffix(".git")
            if _is_repository(child):
                yield replace(self._local(child, str(child)), name=name)
            elif not child.name.startswith(".") and not self._is_ours(child):
                inside = list(self._below(top, child, depth + 1)) if depth < _MAX_DEPTH else []
                yield from inside
                if not inside and depth == 1:
                    where = str(child)
                    yield Repository(name, where, where, where, skipped="not a git repository")

    def _is_ours(self, folder: Path) -> bool:
        return is_workdir(folder) or folder.resolve() == self.workdir

    def _local(self, path: Path, source: str) -> Repository:
        path = Path(os.path.realpath(path))
        if path.name == ".git":
            path = path.parent
        if not _is_repository(path):
            return _unusable(path, source, "not a git repository")
        if self.workdir.is_relative_to(path):
            raise Refusal(f"the work folder would be inside {path}; choose another with --workdir")
        if message := other_run(path):
            self.warn(message)
        name = path.name.removesuffix(".git")
        repository = Repository(name, source, str(path), str(path), is_local=True)
        if self.pushes and os.path.exists(path / ".git"):
            return self._origin_of(repository)
        return repository

    def _origin_of(self, copy: Repository) -> Repository:
        """A push must neither write into a working copy nor publish its unpushed commits."""
        folder = Path(copy.url)
        try:
            url = git(folder, "config", "--local", "--default=", "remote.origin.url")
        except GitError as failure:
            return replace(copy, failed=str(failure))
        if _is_remote(url):
            return replace(self._remote(url), name=copy.name, source=copy.source)
        # Not followed any further: an origin that is a working copy is no place to push to.
        origin = replace(self, pushes=False)._one(url, folder) if url else None
        if not origin or os.path.exists(Path(origin.url, ".git")):
            reason = "a working copy is never pushed to, and this one has no origin to push to"
            return replace(copy, failed=reason)
        failed = origin.failed and f"its origin, {origin.source}: {origin.failed}"
        return replace(origin, name=copy.name, source=copy.source, failed=failed)

    def _remote(self, typed: str) -> Repository:
        shown = scrubbed(without_secrets(typed))
        try:
            address = address_of(shown if HIDDEN in shown else typed)
        except ValueError as error:
            return Repository(shown, shown, shown, shown, failed=f"this URL {error}")
        full_name = self.server.full_name(address)
        # GitHub ignores case, and serves one repository on the ports of both HTTP and SSH.
        where = full_name.lower() if full_name else f"{address.port or ''}/{address.path}"
        identity = f"{address.host}:{where}"
        return Repository(address.path, shown, for_git(typed), identity, full_name=full_name)


def _is_file_url(text: str) -> bool:
    return text.lower().startswith("file://")


def _is_remote(text: str) -> bool:
    return is_url(text) and not _is_file_url(text)


def _path_of(entry: str, home: Path) -> Path | None:
    """If it exists: beside the list file, else in the current folder."""
    if _is_file_url(entry):
        entry = url2pathname("/" + entry.split("/", 3)[-1])
    spellings = (entry, entry.replace("\\", "/"))
    for folder in (home, Path()):
        for text in spellings:
            for form in (text, *(unicodedata.normalize(each, text) for each in ("NFC", "NFD"))):
                if os.path.exists(path := folder / os.path.expanduser(form)):
                    return path
    return None


def _is_repository(folder: Path) -> bool:
    is_bare = os.path.isfile(folder / "HEAD") and os.path.isdir(folder / "objects")
    return is_bare or os.path.exists(folder / ".git")


def _unusable(path: Path, source: str, reason: str) -> Repository:
    where = scrubbed(str(path))
    return Repository(scrubbed(path.name) or source, source, where, where, failed=reason)
