"""Find the Python files and notebooks below a folder, without reading them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .causes import Unreadable
from .decoding import decode_text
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
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
# A folder with more files that lack a suffix holds data, and none of them is opened.
_MAX_SNIFFED = 100
# Windows's junctions, which lead anywhere but do not count as symbolic links.
_JUNCTION = 0xA0000003
_OWN_SETTINGS = "its pyproject.toml has settings of its own; give it as PATH by itself"


class Listing(NamedTuple):
    paths: list[str]
    # What may hold source, but is not entered.
    skipped: list[Skipped]
    # What a .gitignore leaves out, where there is no git to say whether it was tracked even so.
    presumed_ignored: list[str]


def find_sources(root: Path, settings: Settings) -> Listing:
    """Paths are relative and POSIX, a folder's files before its subfolders."""
    root = root.resolve()
    listing = Listing([], [], [])
    by_git = ignored_by_git(root)
    pending = [("", Patterns(), Patterns().within("", settings.exclude))]
    while pending:
        folder, patterns, excluded = pending.pop()
        entries = _entries(root, folder, listing.skipped)
        if folder and not SETTINGS_FILES.isdisjoint(entries):
            nested = settings_in(root / folder, is_nested=True)
            if nested != Settings(exclude=nested.exclude):
                listing.skipped.append(Skipped(folder.rstrip("/"), _OWN_SETTINGS))
                continue
            excluded = excluded.within(folder, nested.exclude)
        if by_git is None and ".gitignore" in entries:
            patterns = patterns.within(folder, _gitignore(root, folder, listing.skipped))
        subfolders = []
        for name, entry in _candidates(entries):
            path = folder + name
            if excluded.match(path) or (by_git and (path in by_git or path.rstrip("/") in by_git)):
                continue
            if patterns.match(path):
                listing.presumed_ignored.append(path)
            elif _is_link(entry):
                # Inside the tree, the target is found under its own name.
                if reason := _fault_of_link(root, entry):
                    listing.skipped.append(Skipped(path.rstrip("/"), reason))
            elif name.endswith("/"):
                subfolders.append((path, patterns, excluded))
            else:
                listing.paths.append(path)
        pending += reversed(subfolders)
    return listing


def _entries(root: Path, folder: str, skipped: list[Skipped]) -> dict[str, os.DirEntry[str]]:
    """Nothing, for a folder that is not part of the project."""
    name = folder.rstrip("/") or "."
    try:
        with os.scandir(root / folder) as scan:
            entries = {entry.name: entry for entry in scan}
    except OSError as error:
        skipped.append(Skipped(name, f"cannot be listed: {error.strerror}"))
        return {}
    if folder and any(mark in entries for mark in _ENVIRONMENT_MARKS):
        return {}
    if folder and ".git" in entries and git_folder(root / folder):
        skipped.append(Skipped(name, "a submodule or nested repository; give it as PATH by itself"))
        return {}
    return entries


def _candidates(entries: dict[str, os.DirEntry[str]]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Source files, and folders with a closing slash. A data folder may hold a million others."""
    folders = {name for name, entry in entries.items() if _is_folder(entry)}
    bare = [name for name in entries if "." not in name and name not in folders]
    scripts = [name for name in bare if len(bare) <= _MAX_SNIFFED and _is_script(entries[name])]
    for name in sorted(folders.union(scripts, (n for n in entries if n.endswith(SUFFIXES)))):
        if name not in _NEVER_SOURCE:
            yield f"{name}/" if name in folders else name, entries[name]


def _is_script(entry: os.DirEntry[str]) -> bool:
    """A file without a suffix whose first line names Python."""
    try:
        if not entry.is_file(follow_symlinks=False):
            return False
        with open(entry, "rb") as file:
            first_line = file.readline(128)
    except OSError:
        return False
    return first_line.startswith(b"#!") and b"python" in first_line


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _is_link(entry: os.DirEntry[str]) -> bool:
    if os.name == "nt":
        if getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) == _JUNCTION:
            return True
    return entry.is_symlink()


def _fault_of_link(root: Path, entry: os.DirEntry[str]) -> str | None:
    if not os.path.exists(entry):
        return "a link that leads nowhere"
    if not Path(os.path.realpath(entry)).is_relative_to(root):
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
