from typing import Annotated

import typer


def rules(
    name: Annotated[str | None, typer.Argument(help="Show this rule's before and after.")] = None,
) -> None:
    """List the rules, or show one."""
    from ..engine.registry import installed_rules, rule_named
    from ..output.text import rule_text

    if name:
        typer.echo(rule_text(rule_named(name)))
        return
    width = max(len(rule.name) for rule in installed_rules())
    for rule in installed_rules():
        typer.echo(f"{typer.style(rule.name.ljust(width), bold=True)}  {rule.summary}")
