"""The command line. Each subcommand imports what it needs late, so that `--help` is quick."""

import sys

import typer

from ..errors import Refusal
from . import apply, check, diff, rules

app = typer.Typer(
    help='Repair "can\'t pickle" failures in training code that was written for fork.',
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command("check")(check.check)
app.command("diff")(diff.diff)
app.command("apply")(apply.apply)
app.command("rules")(rules.rules)


def main() -> None:
    try:
        app(prog_name="fixit-pickle")
    except Refusal as refusal:
        typer.echo(f"error: {refusal}", err=True)
        sys.exit(2)
