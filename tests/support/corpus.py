"""The repositories in corpus/. Its README describes `case.toml`."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

CORPUS = Path(__file__).parents[2] / "corpus"


@dataclass(frozen=True)
class Case:
    name: str
    about: str
    expect: str
    run: list
    stdout: str
    before: list = field(default_factory=list)
    report: str = ""
    fork_run: list = field(default_factory=list)
    fork_error: str = ""

    @property
    def repo(self):
        return CORPUS / self.name / "repo"

    @property
    def diff_path(self):
        return CORPUS / self.name / "expected.diff"

    @property
    def files(self):
        paths = (p for p in self.repo.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
        return {p.relative_to(self.repo).as_posix(): p.read_text("utf-8") for p in sorted(paths)}


CASES = [
    Case(name=path.parent.name, **tomllib.loads(path.read_text("utf-8")))
    for path in sorted(CORPUS.glob("*/case.toml"))
]
