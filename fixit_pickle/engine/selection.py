"""The plan for a PATH: its whole project is analysed, and only what PATH names is rewritten."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import Refusal
from ..source.settings import load_settings
from .plan import Approve, Plan, make_plan


def folder_of(path: Path) -> Path:
    """The folder that a PATH is, or that holds it. Refuses what cannot be rewritten."""
    if path.is_dir():
        return path
    if not path.exists():
        raise Refusal(f"{path} does not exist")
    raise Refusal(f"{path} is a file; give its folder")


def plan_path(
    path: Path,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    trust_checkpoints: bool = False,
    approve: Approve | None = None,
) -> Plan:
    root = folder_of(path)
    return make_plan(
        root, load_settings(root).with_flags(select, ignore, trust_checkpoints), approve
    )
