"""From a traceback, made on any machine, to the findings of a repository that it fits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..analysis.flow.values import StepKind
from ..analysis.project import Project
from ..analysis.syntax.scopes import Module, Scope
from ..engine import plan
from ..engine.diagnostic import Diagnostic, Place, place_of
from ..source.file import Skipped
from ..source.settings import load_settings
from ..source.tree import read_tree
from . import faults
from .pasted import Frame
from .reading import Reading

_BY_NAME = (faults.LAMBDA, faults.LOCAL_OBJECT, faults.NOT_IMPORTABLE, faults.MISSING_DEFINITION)
# These are raised on the very line that is at fault.
_AT_A_FRAME = (faults.UNGUARDED, faults.GETATTR, faults.START_METHOD, faults.WEIGHTS_ONLY)
_FILES = "builtins.open pathlib codecs io os.fdopen gzip bz2 lzma tarfile tempfile mmap soundfile"
_DATABASES = "sqlite3 shelve dbm plyvel leveldb psycopg2 pymongo"
# Each keeps both a file and a lock.
_HOLDERS = "zipfile numpy.load subprocess tensorboardX torch.utils.tensorboard"
_POOLS = "multiprocessing concurrent.futures"
# How the `kind` of a finding that fits begins. A fault that is not listed fits all of its rule's.
_KINDS = {
    **{each: each.name for each in (faults.MODULE, faults.VIEW, faults.GENERATOR, faults.GETATTR)},
    **{each: each.name for each in (faults.TOO_LARGE, faults.MISSING_MODULE, faults.START_METHOD)},
    faults.WEAKREF: "weakref",
    faults.LMDB: "lmdb",
    faults.LMDB_TWICE: "lmdb",
    faults.H5PY: "h5py",
    faults.FILE: f"{_FILES} {_HOLDERS}",
    faults.SQLITE: _DATABASES,
    faults.LOCK: f"threading queue h5py {_HOLDERS} {_POOLS} {_DATABASES}",
    faults.SHARED: _POOLS,
}
_RULES = {
    faults.WEAKREF: ("state-dict", "stored-value", "lazy-handle"),
    faults.SHARED: ("lazy-handle", "stored-value"),
    faults.MISSING_GLOBAL: ("spawn-hazard", "main-guard"),
    # All that is known is that something did not pickle, or that a worker died.
    faults.CUT_SHORT: ("local-callable", "lazy-handle", "stored-value"),
    faults.WORKER_GONE: ("main-guard", "spawn-hazard"),
}
# Between the `<locals>` of a name up to Python 3.11, and not in ours.
_COMPREHENSIONS = re.compile(r"<(listcomp|setcomp|dictcomp|genexpr)>\.(<locals>\.)?")


@dataclass(frozen=True)
class Match:
    # The best fit first.
    findings: tuple[Diagnostic, ...]
    # The lines that the traceback itself points to, where no finding does.
    places: tuple[str, ...]
    skipped: tuple[Skipped, ...]


def match(reading: Reading, root: Path) -> Match:
    settings = load_settings(root)
    report = plan.check(root, settings)
    tree = read_tree(root.resolve(), settings)
    project = Project.of(tree, settings)
    matcher = _Matcher(reading, project)
    findings = list(filter(matcher.fits, report.findings))
    findings = findings or list(filter(matcher.is_the_failing_save, report.findings))
    findings.sort(key=matcher.rank, reverse=True)
    # One guard cures every line of its script, but its finding stands on only one of them.
    needs_places = not findings or reading.symptom.fault is faults.UNGUARDED
    shown = tuple(f"{place}:" for finding in findings[:1] for place in _places(finding))
    places = dict.fromkeys(matcher.places() if needs_places else ())
    return Match(
        tuple(findings), tuple(p for p in places if not p.startswith(shown)), report.skipped
    )


class _Matcher:
    def __init__(self, reading: Reading, project: Project) -> None:
        self.reading = reading
        self.symptom = reading.symptom
        self.project = project
        self.lines = [line for frame in reading.frames for line in self._in_repository(frame)]

    def _in_repository(self, frame: Frame) -> list[tuple[str, int]]:
        """The files with the longest ending in common. A library's must share a folder too."""
        theirs = _plain(frame.path.lower()).split("/")[::-1]
        shared = {}
        for path in self.project.modules:
            if (ours := _plain(path.lower())).endswith(theirs[0]):
                pairs = zip(ours.split("/")[::-1], theirs, strict=False)
                same = [a == b for a, b in pairs]
                count = [*same, False].index(False)
                if count and (frame.is_users or 1 < count == len(same)):
                    shared[path] = (count, count == len(same))
        best = max(shared.values(), default=None)
        return [(path, frame.line) for path, score in shared.items() if score == best]

    def fits(self, finding: Diagnostic) -> bool:
        fault, subject = self.symptom.fault, self.symptom.subject
        if fault in _BY_NAME:
            return self._is_about_name(finding)
        if fault is faults.OTHER_OBJECT:
            # An extension may refuse without saying which type it is.
            return self._names_the_type(finding) if subject else finding.rule == "lazy-handle"
        if finding.rule not in _RULES.get(fault, (fault.rule,)):
            return False
        if fault is faults.MISSING_GLOBAL:
            return f"`{subject}`" in f"{finding.message} {finding.advice}"
        if fault in (faults.UNGUARDED, faults.WEIGHTS_ONLY) and self.lines:
            return bool({path for path, _ in self.lines} & {p.path for p in _places(finding)})
        return fault not in _KINDS or finding.kind.startswith(tuple(_KINDS[fault].split()))

    def is_the_failing_save(self, finding: Diagnostic) -> bool:
        """Whatever a library keeps inside a model, a state_dict leaves it out."""
        place = (finding.place.path, finding.place.line)
        return (
            finding.rule == "state-dict" and self._is_in_torch_serialization and place in self.lines
        )

    def _is_about_name(self, finding: Diagnostic) -> bool:
        if finding.rule not in ("local-callable", "spawn-hazard", "stored-value"):
            return False
        if any(_same_line(finding.place, place) for place in self._definitions):
            return True
        # A class made at run time has no definition, and a mangled method is named otherwise.
        last = self.symptom.subject.rpartition(".")[2]
        is_named = re.search(rf"""['"`]{re.escape(last)}['"`]""", _text(finding))
        return not self._definitions and bool(is_named)

    @cached_property
    def _definitions(self) -> list[Place]:
        """Wherever the name in the message is defined."""
        return self._defined_as(is_exact=True) or self._defined_as(is_exact=False)

    def _defined_as(self, is_exact: bool) -> list[Place]:
        spelt = (lambda name: name) if is_exact else _plain
        wanted = spelt(_COMPREHENSIONS.sub("", self.symptom.subject))
        word = next((w for w in reversed(wanted.split(".")) if w.isidentifier()), "lambda")
        found = []
        mentioning = self.project.mentioning
        for module in dict.fromkeys([*mentioning(word), *mentioning(f"__{word}__")]):
            for scope in module.index.scopes:
                name = spelt(_qualified_name(scope))
                if name and name == wanted and self._may_be_module(module, self.symptom.module):
                    found.append(place_of(scope.node))
                # From 3.14, a local class has its module in front.
                elif name and "<locals>" in name and wanted.endswith(f".{name}"):
                    if self._may_be_module(module, wanted.removesuffix(f".{name}")):
                        found.append(place_of(scope.node))
        return found

    def _may_be_module(self, module: Module, name: str) -> bool:
        if _plain(name) in ("", "main", "mp_main"):
            return True
        ours = module.path.removesuffix(".py").removesuffix("/__init__").split("/")
        return all(a == b for a, b in zip(ours[::-1], name.split(".")[::-1], strict=False))

    def rank(self, finding: Diagnostic) -> tuple[object, ...]:
        """Among equals the first in its file stays first, as pickle meets that one first."""
        places = [(place.path, place.line) for place in _places(finding)]
        files = {path for path, _ in self.lines}
        trail = sum(_says(finding, rf"\b{word}\b", True) for word in self.reading.trail)
        return (
            self.symptom.fault in _AT_A_FRAME and bool({*places} & {*self.lines}),
            self._is_loaded(finding.place.path),
            trail,
            self._names_the_type(finding),
            self._suits_the_boundary(finding),
            places[0] in self.lines,
            len({*places} & {*self.lines}),
            len({path for path, _ in places} & files),
        )

    def _is_loaded(self, path: str) -> bool:
        modules, imports = self.project.modules, self.project.imports
        scripts = {script for script, _ in self.lines}
        return any(s == path or imports.is_loaded_by(modules[path], modules[s]) for s in scripts)

    def _names_the_type(self, finding: Diagnostic) -> bool:
        """`dict_keys` is a call of keys(), and a `Transaction` is not its environment."""
        word = re.split(r"[._]", self.symptom.subject)[-1]
        return bool(word) and _says(finding, rf"\b{re.escape(word)}\b")

    def _suits_the_boundary(self, finding: Diagnostic) -> bool:
        is_saved = finding.rule == "state-dict" or any(
            e.kind in (StepKind.SAVED, StepKind.LEFT_TO_USERS) for e in finding.evidence
        )
        return is_saved == self._is_in_torch_serialization

    @cached_property
    def _is_in_torch_serialization(self) -> bool:
        return any(f.path.endswith("torch/serialization.py") for f in self.reading.own_frames)

    def places(self) -> Iterator[str]:
        if self.symptom.fault in _BY_NAME and self._definitions:
            loaded = [place for place in self._definitions if self._is_loaded(place.path)]
            yield from (f"{place}: defined here" for place in loaded or self._definitions)
            return
        frames = self.reading.own_frames
        if self.symptom.fault is faults.UNGUARDED:
            frames = tuple(frame for frame in frames if frame.function == "<module>") or frames
        for frame in reversed(frames):
            if lines := self._in_repository(frame):
                yield from (f"{path}:{line}: the traceback leads here" for path, line in lines)
                return


def _plain(name: str) -> str:
    """What survives of a name or a path when it is wrapped, or shown as Markdown."""
    name = re.sub(r"__(\w+?)__", r"\1", name).replace("*", "").replace(" ", "")
    return re.sub(r"(<\w+>\.)+", "<locals>.", name)


def _qualified_name(scope: Scope) -> str:
    """As `__qualname__` has it. Empty for a module or a comprehension."""
    if not scope.outer or not (scope.name.isidentifier() or scope.name == "<lambda>"):
        return ""
    outer = scope.outer
    while outer.outer and not _qualified_name(outer):
        outer = outer.outer
    owner = _qualified_name(outer)
    return f"{owner}{'.' if outer.is_class else '.<locals>.'}{scope.name}" if owner else scope.name


def _places(finding: Diagnostic) -> tuple[Place, ...]:
    return (finding.place, *finding.evidence)


def _same_line(first: Place, second: Place) -> bool:
    return (first.path, first.cell, first.line) == (second.path, second.cell, second.line)


def _text(finding: Diagnostic) -> str:
    return f"{finding.message}\n{finding.place.source}"


def _says(finding: Diagnostic, pattern: str, with_chain: bool = False) -> bool:
    chain = (f"{step.source}\n{step.note}" for step in finding.evidence if with_chain)
    return bool(re.search(pattern, "\n".join([_text(finding), *chain]), re.IGNORECASE))
