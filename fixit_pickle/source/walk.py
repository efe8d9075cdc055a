"""Find the Python files and notebooks below a folder, without reading them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .causes import Unreadable
from .decoding import decode_text
from .embedded import SHELL_ENDINGS
from .file import Skipped
from .ignored import Patterns, ignored_by_git
from .limits import MAX_PATTERNS, MAX_SETTINGS_BYTES, read_bytes
from .settings import Settings, settings_in
from .settings_table import SETTINGS_FILES
from .worktree import git_folder

SUFFIXES = (".py", ".ipynb")
_NEVER_SOURCE = frozenset(
    ".git .hg .fixit-pickle .ipynb_checkpoints .tox .nox .eggs __pycache__ __MACOSX "
    "site-packages dist-packages node_modules".split()
)
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
# A folder with more files that lack a suffix holds data, and none of them is opened.
_MAX_SNIFFED = 100
# Windows's junctions, which lead anywhere but do not count as symbolic links.
_JUNCTION = 0xA0000003
_OWN_SETTINGS = "its pyproject.toml has settings of its own; give it as PATH by itself"
_NESTED = "a submodule or nested repository"
_SHEBANG = re.compile(rb"#!.*?(?:(python)|\b(?:ba|z|k|da)?sh\b)")
IGNORED = "ignored by git"


class Listing(NamedTuple):
    paths: list[str]
    # What may hold source, but is not entered.
    skipped: list[Skipped]
    # What a .gitignore leaves out, where there is no git to say whether it was tracked even so.
    presumed_ignored: list[str]
    # Links, and the files and folders that may only be read, each with what it is.
    left_out: list[tuple[str, str]]
    # Folders that exist, but cannot be listed.
    closed: list[Skipped]


def find_sources(root: Path, settings: Settings) -> Listing:
    """Paths are relative and POSIX, a folder's files before its subfolders."""
    root = root.resolve()
    listing = Listing([], [], [], [], [])
    by_git = ignored_by_git(root)
    pending = [("", Patterns(), Patterns().within("", settings.exclude))]
    while pending:
        folder, patterns, excluded = pending.pop()
        entries = _entries(root, folder, listing)
        if folder and not SETTINGS_FILES.isdisjoint(entries):
            nested = settings_in(root / folder, is_nested=True)
            if nested != Settings(exclude=nested.exclude):
                listing.skipped.append(Skipped(folder.rstrip("/"), _OWN_SETTINGS))
                listing.left_out.append((folder, "part of a project with settings of its own"))
                continue
            excluded = excluded.within(folder, nested.exclude)
        if by_git is None and ".gitignore" in entries:
            patterns = patterns.within(folder, _gitignore(root, folder, listing.skipped))
        subfolders = []
        for name, is_python in candidates(entries):
            path = folder + name
            if excluded.match(path):
                listing.left_out.append((path, "excluded by the settings"))
            elif by_git and (path in by_git or path.rstrip("/") in by_git):
                listing.left_out.append((path, IGNORED))
            elif patterns.match(path):
                listing.presumed_ignored.append(path)
                listing.left_out.append((path, IGNORED))
            elif not is_python:
                listing.left_out.append((path, "a shell script"))
            elif is_link(root / path):
                listing.left_out.append((path, "a link"))
                # Inside the tree, the target is found under its own name.
                if reason := fault_of_link(root, root / path):
                    listing.skipped.append(Skipped(path.rstrip("/"), reason))
            elif name.endswith("/"):
                subfolders.append((path, patterns, excluded))
            else:
                listing.paths.append(path)
        pending += reversed(subfolders)
    listing.skipped.extend(listing.closed)
    return listing


def _entries(root: Path, folder: str, listing: Listing) -> dict[str, os.DirEntry[str]]:
    """Nothing, for a folder that is not part of the project."""
    name = folder.rstrip("/") or "."
    try:
        with os.scandir(root / folder) as scan:
            entries = {entry.name: entry for entry in scan}
    except OSError as error:
        listing.closed.append(Skipped(name, f"cannot be listed: {error.strerror}"))
        return {}
    if folder and any(mark in entries for mark in ENVIRONMENT_MARKS):
        return {}
    if folder and ".git" in entries and git_folder(root / folder):
        listing.skipped.append(Skipped(name, f"{_NESTED}; give it as PATH by itself"))
        listing.left_out.append((folder, f"in {_NESTED}"))
        return {}
    return entries


def candidates(entries: dict[str, os.DirEntry[str]]) -> Iterator[tuple[str, bool]]:
    """Names that may hold code, and whether it may be Python. A folder's ends with a slash."""
    folders = {name for name, entry in entries.items() if _is_folder(entry)}
    bare = [name for name in entries if "." not in name and name not in folders]
    found = {name: False for name in entries if name.endswith((*SHELL_ENDINGS, ".gitmodules"))}
    for name in bare if len(bare) <= _MAX_SNIFFED else ():
        if shebang := _shebang(entries[name]):
            found[name] = bool(shebang[1])
    found |= {name: True for name in entries if name in folders or name.endswith(SUFFIXES)}
    for name in sorted(found.keys() - _NEVER_SOURCE):
        yield f"{name}/" if name in folders else name, found[name]


def is_shell(path: str, data: bytes) -> bool:
    """For a file that is one of the `candidates`."""
    shebang = _SHEBANG.match(data[:128])
    return not path.endswith(SUFFIXES) and not (shebang and shebang[1])


def _shebang(entry: os.DirEntry[str]) -> re.Match[bytes] | None:
    try:
        if not entry.is_file(follow_symlinks=False):
            return None
        with open(entry, "rb") as file:
            return _SHEBANG.match(file.readline(128))
    except OSError:
        return None


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def is_link(path: Path) -> bool:
    try:
        return getattr(path.lstat(), "st_reparse_tag", 0) == _JUNCTION or path.is_symlink()
    except OSError:
        return False


def fault_of_link(root: Path, link: Path) -> str | None:
    if not os.path.exists(link):
        return "a link that leads nowhere"
    if not Path(os.path.realpath(link)).is_relative_to(root):
        return "a link out of the tree, which is never followed"
    return None


def _gitignore(root: Path, folder: str, skipped: list[Skipped]) -> list[str]:
    path = f"{folder}.gitignore"
    try:
        lines = decode_text(read_bytes(root / path, MAX_SETTINGS_BYTES)).splitlines()
        if len(lines) > MAX_PATTERNS:
            raise Unreadable(f"over the limit of {MAX_PATTERNS:,} lines")
    except Unreadable as error:
        skipped.append(Skipped(path, f"{error}, so it leaves nothing out"))
        return []
    return lines
