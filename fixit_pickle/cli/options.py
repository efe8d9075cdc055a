"""Options and messages that several subcommands share."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..source.file import Skipped
    from ..source.settings import Settings


def complete_rule(incomplete: str) -> list[str]:
    from ..engine.registry import installed_rules

    done, comma, _ = incomplete.rpartition(",")
    choices = (done + comma + rule.name for rule in installed_rules())
    return [choice for choice in choices if choice.startswith(incomplete)]


Root = Annotated[Path, typer.Argument(metavar="PATH", help="The repository, or a folder in it.")]
Select = Annotated[
    list[str] | None,
    typer.Option(metavar="RULE,...", help="Run only these rules.", autocompletion=complete_rule),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="RULE,...", help="Leave these rules out.", autocompletion=complete_rule),
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print no progress and no summary.")]
TrustCheckpoints = Annotated[
    bool,
    typer.Option(
        "--trust-checkpoints",
        help="Add weights_only=False to loads of whole objects. Such a file can run code.",
    ),
]


def settings_for(
    root: Path, select: list[str] | None, ignore: list[str] | None, trust_checkpoints: bool = False
) -> Settings:
    """The folder's own settings, under the flags."""
    from ..source.settings import load_settings

    return load_settings(root).with_flags(rule_names(select), rule_names(ignore), trust_checkpoints)


def rule_names(values: list[str] | None) -> tuple[str, ...]:
    return tuple(
        name.strip() for value in values or () for name in value.split(",") if name.strip()
    )


def warn_skipped(skipped: Iterable[Skipped]) -> None:
    for each in skipped:
        typer.echo(f"warning: skipped {each.path}: {each.reason}", err=True)
