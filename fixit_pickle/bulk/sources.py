"""From what the user typed to a list of distinct repositories."""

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
from .address import address_of, is_url, without_credentials
from .credentials import scrubbed
from .failure import Failure
from .host import Host
from .list_file import read_list
from .repository import Repository
from .server import Server
from .workdir import is_workdir

_GITHUB = "github:"
# Enough for host/owner/name.
_MAX_DEPTH = 3


@dataclass(frozen=True)
class Filter:
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    forks: bool = False

    def admits(self, name: str) -> bool:
        return (not self.only or _matches(name, self.only)) and not _matches(name, self.skip)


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
                if self.wanted.admits(repository.name):
                    found.setdefault(repository.identity, repository)
        if not found:
            raise Refusal(
                f"--only and --skip leave none of the {seen} repositories"
                if seen
                else f"no repositories in {scrubbed(', '.join(sources))}"
            )
        return list(found.values())

    def _expand(self, source: str) -> Iterator[Repository]:
        path = Path(os.path.expanduser(source))
        if not source or not os.path.exists(path):
            if not is_url(source):
                raise Refusal(
                    f"{scrubbed(source)!r} does not exist; give a folder, a list file, "
                    "a git URL or github:OWNER"
                )
            yield from self._listed(source, Path())
        elif not path.is_dir():
            for entry in read_list(path):
                yield from self._listed(entry, path.parent if path.is_file() else Path())
        elif _is_repository(path):
            yield self._local(path, source)
        else:
            inside = list(self._below(path, path))
            if all(each.skipped for each in inside):
                raise Refusal(f"{source} is not a git repository, and holds none")
            yield from inside

    def _listed(self, entry: str, home: Path) -> Iterator[Repository]:
        if entry.startswith(_GITHUB) and not entry.endswith(".git"):
            yield from self._owned_by(entry)
        else:
            yield self._one(entry, home)

    def _one(self, entry: str, home: Path) -> Repository:
        if entry.startswith("file://"):
            path = "/" + entry.removeprefix("file://").partition("/")[2]
            return self._local(Path(url2pathname(path)), entry)
        found = _existing(entry, home)
        if found or not is_url(entry):
            return self._local(found or home / entry, scrubbed(entry))
        return self._remote(entry)

    def _owned_by(self, source: str) -> Iterator[Repository]:
        owner = source.removeprefix(_GITHUB).strip().strip("/")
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
            exists = os.path.exists(path)
            return _unusable(path, source, "not a git repository" if exists else "does not exist")
        if self.workdir.is_relative_to(path):
            raise Refusal(f"the work folder would be inside {path}; choose another with --workdir")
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
        failed = origin.failed and f"its origin, {origin.url}: {origin.failed}"
        return replace(origin, name=copy.name, source=copy.source, failed=failed)

    def _remote(self, given: str) -> Repository:
        url = scrubbed(given)
        if without_credentials(given) != given:
            self.warn(f"{url}: the credentials in this URL are not used; set GITHUB_TOKEN instead")
        try:
            address = address_of(url)
        except ValueError as error:
            return Repository(url, url, url, url, failed=f"this URL {error}")
        full_name = self.server.full_name(address)
        # GitHub ignores case, and serves one repository on the ports of both HTTP and SSH.
        where = full_name.lower() if full_name else f"{address.port or ''}/{address.path}"
        return Repository(address.path, url, url, f"{address.host}:{where}", full_name=full_name)


def _is_remote(url: str) -> bool:
    return is_url(url) and not url.startswith("file://")


def _existing(entry: str, home: Path) -> Path | None:
    """Beside the list file if it is there, else in the current folder."""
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
