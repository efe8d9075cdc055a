"""The command line. Each subcommand imports what it needs late, so that `--help` is quick."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ..bulk.failure import Failure
from ..errors import HalfWay, Refusal, summary_of
from .console import for_log, harden_streams, wants_colour
from .options import Quiet

# Each is the function of that name in the module of that name.
COMMANDS = ("check", "diff", "apply", "repair", "undo", "rules", "verify", "explain", "bulk")
_LONG_RUNNING = ("bulk", "verify", "repair")


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            # A usage error quotes arguments, such as the file names that a `*` stood for.
            if hasattr(error, "message"):
                error.message = for_log(str(error.message))
            raise


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"fixit-pickle {version('fixit-pickle')}")
        raise typer.Exit


def _before_any_command(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option(
            "--version", "-V", callback=_print_version, is_eager=True, help="Show the version."
        ),
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Repair "can't pickle" failures in training code that was written for fork.

    \b
    Examples:
      fixit-pickle check ./repo    see what fails under spawn
      fixit-pickle diff ./repo     see the rewrites
      fixit-pickle apply ./repo    commit them on a review branch
    """
    if context.invoked_subcommand not in _LONG_RUNNING:
        # The syntax trees live until the process ends: even one collection is a waste.
        gc.disable()
    context.color = wants_colour()
    if quiet and context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"quiet": True}}


def build_app(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        callback=_before_any_command,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in commands:
        function = getattr(import_module(f".{name}", __name__), name)
        # What follows the user's program belongs to that program.
        settings = {"allow_interspersed_args": False} if name in ("verify", "repair") else None
        app.command(name, context_settings=settings)(function)
    return app


def main() -> None:
    harden_streams()
    try:
        # Typer builds the options of every command that it is given, which slows the start.
        named = [name for name in sys.argv[1:2] if name in COMMANDS]
        words = [*map(_not_an_option, sys.argv[1:])] if named == ["check"] else sys.argv[1:]
        # Left to read sys.argv itself, typer expands `*`, `~` and `%NAME%` on Windows.
        build_app(named or COMMANDS)(words, prog_name="fixit-pickle")
    except Exception as error:
        # The exit status must be right even if stderr cannot be written.
        with contextlib.suppress(OSError):
            if os.environ.get("FIXIT_PICKLE_DEBUG"):
                import traceback

                traceback.print_exc()
            typer.echo(f"error: {for_log(_message(error))}", err=True)
        # Only 2 says that nothing was changed or pushed.
        sys.exit(3 if isinstance(error, HalfWay) else 1 if isinstance(error, Failure) else 2)
    finally:
        # Nor need they be taken apart one by one at exit.
        gc.freeze()


def _not_an_option(word: str) -> str:
    """pre-commit puts no `--` between a user's options and the names of the staged files."""
    is_file = word.startswith("-") and word.endswith((".py", ".ipynb")) and os.path.lexists(word)
    return os.path.join(os.curdir, word) if is_file else word


def _message(error: Exception) -> str:
    if isinstance(error, Refusal | HalfWay | Failure):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return (
        f"internal error: {summary_of(error)}. This is a fault in fixit-pickle; "
        "set FIXIT_PICKLE_DEBUG=1 to get the details for a bug report"
    )
