"""What a user can configure, and reading it from `[tool.fixit-pickle]`."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ..errors import Refusal, suggestion
from .settings_table import table_in

_MAX_EFFORT = 100
_DOTTED_NAME = re.compile(r"\w+(\(\))?(\.\w+(\(\))?)*\.\w+")


@dataclass(frozen=True)
class Settings:
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    # Patterns as in .gitignore. These and the import roots are relative to the analysed folder.
    exclude: tuple[str, ...] = ()
    import_roots: tuple[str, ...] = ()
    workers_variable: str = "DATALOADER_NUM_WORKERS"
    # Dotted name of a library callable -> positions or keywords of the arguments that it pickles.
    boundaries: Mapping[str, tuple[int | str, ...]] = field(default_factory=dict)
    # Dotted names of library callables whose result cannot be pickled.
    handles: tuple[str, ...] = ()
    # The mildest severity that makes `check` fail.
    fail_on: str = "advice"
    # Multiplies the steps that the analysis may take.
    effort: int = 1
    trust_checkpoints: bool = False
    # For `check --quick`: of a large project, only the files near these are read.
    only_near: frozenset[str] = frozenset()
    # The file in which a rule's name was written, for the error if there is no such rule.
    named_in: Mapping[str, Path] = field(default_factory=dict, compare=False)

    def with_flags(
        self, select: Sequence[str], ignore: Sequence[str], trust_checkpoints: bool = False
    ) -> "Settings":
        """As in ruff: `--select` replaces the file's choice of rules, and `--ignore` narrows it."""
        return replace(
            self,
            select=tuple(select or self.select),
            ignore=(*(() if select else self.ignore), *ignore),
            trust_checkpoints=trust_checkpoints,
        )


def load_settings(root: Path) -> Settings:
    """The settings for a folder, from the nearest pyproject.toml of its repository that has any."""
    root = Path(os.path.realpath(root))
    file = settings_file(root)
    return _seen_from(root, file.parent, settings_in(file.parent)) if file else Settings()


def settings_in(folder: Path, is_nested: bool = False) -> Settings:
    """What the folder's own pyproject.toml says, with its paths as they are written."""
    file = folder / "pyproject.toml"
    values = {}
    for key, value in (table_in(folder, _READERS, is_nested) or {}).items():
        if key == "trust-checkpoints":
            raise Refusal(f"{file}: a repository cannot vouch for itself; pass --trust-checkpoints")
        if key not in _READERS:
            raise Refusal(f"{file}: unknown setting {key!r}; {suggestion(key, _READERS)}")
        try:
            values[key.replace("-", "_")] = _READERS[key](value)
        except ValueError as error:
            raise Refusal(f"{file}: `{key}` {error}") from error
    named_in = dict.fromkeys([*values.get("select", ()), *values.get("ignore", ())], file)
    return Settings(**values, named_in=named_in)


def settings_file(folder: Path) -> Path | None:
    homes = (each for each in up_to_repository(folder) if table_in(each, _READERS) is not None)
    return next((home / "pyproject.toml" for home in homes), None)


def up_to_repository(folder: Path) -> Iterator[Path]:
    """An absolute folder and its parents, as far as the top of its git repository."""
    for each in (folder, *folder.parents):
        yield each
        if os.path.exists(each / ".git"):
            return


def _strings(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError(f'must be a list of strings, such as ["a", "b"], not {value!r}')
    for item in value:
        if not item.strip():
            raise ValueError("holds an empty string")
        if "\N{REPLACEMENT CHARACTER}" in item:
            raise ValueError(f"holds {item!r}, which is not UTF-8; save the file as UTF-8")
        if re.search(r"[\0-\x1f]", item.strip()):
            raise ValueError(f"holds {item!r}, with a control character; write / in paths")
    return tuple(item.strip() for item in value)


def _selection(value: object) -> tuple[str, ...]:
    if value == []:
        raise ValueError("is empty; leave it out to run every rule")
    return _strings(value)


def _paths(value: object) -> tuple[str, ...]:
    # Before punctuation, a backslash is an escape of .gitignore's; elsewhere it is Windows's slash.
    slashed = (re.sub(r"\\(?![\[\]#! ?])", "/", item) for item in _strings(value))
    return tuple(re.sub(r"^(!?)\./", r"\1/", path) for path in slashed)


def _folders(value: object) -> tuple[str, ...]:
    return tuple(item.replace("\\", "/") for item in _strings(value))


def _variable(value: object) -> str:
    if not isinstance(value, str) or not (value.isascii() and value.isidentifier()):
        raise ValueError(f'must name an environment variable, such as "NUM_WORKERS", not {value!r}')
    return value


def _severity(value: object) -> str:
    if value not in ("advice", "error"):
        raise ValueError(f'must be "advice" or "error", not {value!r}')
    return str(value)


def _effort(value: object) -> int:
    if type(value) is not int or not 1 <= value <= _MAX_EFFORT:
        raise ValueError(f"must be a whole number from 1 to {_MAX_EFFORT}, not {value!r}")
    return value


def _dotted_names(value: object) -> tuple[str, ...]:
    names = _strings(value)
    for name in names:
        if not _DOTTED_NAME.fullmatch(name):
            raise ValueError(f'needs full dotted names, such as "package.function", not {name!r}')
    return names


def _boundaries(value: object, prefix: str = "") -> dict[str, tuple[int | str, ...]]:
    if not isinstance(value, dict):
        raise ValueError(f'must be a table, such as {{ "jobs.submit" = [0, "fn"] }}, not {value!r}')
    found: dict[str, tuple[int | str, ...]] = {}
    for key, places in value.items():
        name = prefix + key
        # TOML reads a dotted key without quotes as nested tables.
        if isinstance(places, dict):
            found |= _boundaries(places, f"{name}.")
        elif isinstance(places, list) and places and all(map(_is_argument, places)):
            found[name] = tuple(places)
        else:
            raise ValueError(
                f'must give {name} a list of positions and keywords, such as [0, "fn"], '
                f"not {places!r}"
            )
    _dotted_names(list(found))
    return found


def _is_argument(place: object) -> bool:
    return place.isidentifier() if isinstance(place, str) else type(place) is int and place >= 0


_READERS: dict[str, Callable[[object], Any]] = {
    "select": _selection,
    "ignore": _strings,
    "exclude": _paths,
    "import-roots": _folders,
    "workers-variable": _variable,
    "boundaries": _boundaries,
    "handles": _dotted_names,
    "fail-on": _severity,
    "effort": _effort,
}


def _seen_from(root: Path, home: Path, settings: Settings) -> Settings:
    """Paths are written relative to the settings file's folder, and used relative to `root`."""
    roots = []
    for name in settings.import_roots:
        folder = Path(os.path.normpath(home / name))
        if not os.path.isdir(folder) or not folder.is_relative_to(home):
            raise Refusal(
                f"{home / 'pyproject.toml'}: `import-roots` holds {name!r}, "
                "which is not a folder of the project"
            )
        if folder.is_relative_to(root):
            roots.append("/".join(folder.relative_to(root).parts))
    below = root.relative_to(home).parts
    exclude = [moved for pattern in settings.exclude for moved in _pattern_below(pattern, below)]
    return replace(settings, exclude=tuple(exclude), import_roots=tuple(roots))


def _pattern_below(pattern: str, folders: tuple[str, ...]) -> Iterator[str]:
    """What is left of a pattern inside a subfolder. One that covers it all is dropped."""
    sign, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    if not folders or "/" not in body.rstrip("/"):
        yield pattern
        return
    head, _, rest = body.lstrip("/").partition("/")
    if head == "**" and rest:
        yield from _pattern_below(f"{sign}/{rest}", folders)
        yield from _pattern_below(pattern, folders[1:])
    elif rest.strip("*") and fnmatchcase(folders[0], head):
        yield from _pattern_below(f"{sign}/{rest}", folders[1:])
