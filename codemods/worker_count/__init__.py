"""A hard-coded DataLoader worker count becomes a default that the environment can override."""

from fixit_pickle.engine.rule import Rule, Severity

from .decide import check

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
