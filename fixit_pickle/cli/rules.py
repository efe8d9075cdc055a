from typing import Annotated

import typer

from .options import complete_rule


def rules(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME", help="Show this rule's before and after.", autocompletion=complete_rule
        ),
    ] = None,
) -> None:
    """List the rules, or show one.

    \b
    Examples:
      fixit-pickle rules
      fixit-pickle rules lazy-handle
    """
    from ..engine.registry import installed_rules, rule_named
    from ..output.text import rule_text, rules_text

    typer.echo(rule_text(rule_named(name)) if name else rules_text(installed_rules()))
