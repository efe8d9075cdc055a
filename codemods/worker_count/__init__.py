"""A hard-coded DataLoader worker count becomes a default that the environment can override."""

from collections.abc import Iterator

from fixit_pickle.analysis.project import Project
from fixit_pickle.engine.rule import Finding, Rule, Severity

from .find import Placement


def check(project: Project) -> Iterator[Finding]:
    placement = Placement(project)
    if loaders := [loader for loader in placement.loaders if loader.sites or loader.stuck]:
        from .decide import Planner

        yield from Planner(project, placement.counts, loaders).findings()


RULE = Rule(
    name="worker-count",
    summary="Let the environment override a hard-coded DataLoader worker count.",
    check=check,
    subject="Make worker counts overridable",
    order=20,
    errors=(
        "UserWarning: This DataLoader will create 16 worker processes in total.",
        "RuntimeError: DataLoader worker (pid(s) 1234) exited unexpectedly",
    ),
    before="""\
from torch.utils.data import DataLoader


def make_loader(dataset):
    return DataLoader(dataset, num_workers=4, persistent_workers=True)
""",
    after="""\
import os

from torch.utils.data import DataLoader


def make_loader(dataset):
    num_workers = int(os.environ.get("DATALOADER_NUM_WORKERS", 4))
    return DataLoader(dataset, num_workers=num_workers, persistent_workers=num_workers > 0)
""",
    one_commit=True,
    severity=Severity.ADVICE,
)
