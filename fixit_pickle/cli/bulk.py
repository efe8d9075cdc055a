from pathlib import Path
from typing import Annotated

import typer

from ..bulk.failure import Failure
from ..errors import Refusal, printable
from .options import Ignore, Quiet, Select, TrustCheckpoints, rule_names

_MAX_TIMEOUT = 7 * 24 * 3600


def bulk(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="A folder of repositories, a file that lists them, a git URL, or github:OWNER.",
        ),
    ],
    workdir: Annotated[
        Path, typer.Option(metavar="DIR", help="Where clones and patches go.")
    ] = Path("fixit-pickle-work"),
    report: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where the report goes.  [default: WORKDIR/report]"),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Write patches; commit nothing.")
    ] = False,
    push: Annotated[bool, typer.Option("--push", help="Push each review branch.")] = False,
    open_prs: Annotated[
        bool, typer.Option("--open-prs", help="Push, and open pull requests.")
    ] = False,
    draft: Annotated[bool, typer.Option("--draft", help="Open them as drafts.")] = False,
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Open at most N in this run.")
    ] = None,
    branch: Annotated[
        str, typer.Option(metavar="NAME", help="The review branch.")
    ] = "fixit-pickle/rewrites",
    only: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Take only repositories so named.")
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Leave out repositories so named.")
    ] = None,
    forks: Annotated[bool, typer.Option("--forks", help="Take an owner's forks too.")] = False,
    github_url: Annotated[
        str,
        typer.Option(metavar="URL", envvar="GITHUB_API_URL", help="The API of GitHub Enterprise."),
    ] = "https://api.github.com",
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Local processes.  [default: one a core]")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="tcp://HOST:PORT", help="Analyse on this Dask cluster.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time limit for one repository.")
    ] = 600,
    select: Select = None,
    ignore: Ignore = None,
    trust_checkpoints: TrustCheckpoints = False,
    quiet: Quiet = False,
) -> None:
    """Migrate many repositories, in clones of their own. Exits 1 if any failed.

    \b
    Examples:
      fixit-pickle bulk repos.txt --dry-run             see the damage
      fixit-pickle bulk github:my-lab --open-prs --limit 20
    """
    if dry_run and (push or open_prs):
        raise Refusal("--dry-run only writes patches; drop it, or drop --push and --open-prs")
    if (draft or limit is not None) and not open_prs:
        raise Refusal("--draft and --limit are about pull requests; add --open-prs")
    if not 0 < timeout <= _MAX_TIMEOUT:
        raise Refusal(f"--timeout takes a number of seconds above 0, up to {_MAX_TIMEOUT}")
    from ..bulk.job import Recipe
    from ..bulk.publish import PullRequestPolicy
    from ..bulk.run import Options, run
    from ..bulk.server import Server
    from ..bulk.sources import Filter

    server = Server.at(github_url)
    report = report or workdir / "report"
    options = Options(
        sources,
        workdir,
        report,
        server,
        Recipe(branch, server.git_url, _rules(select), _rules(ignore), trust_checkpoints, dry_run),
        Filter(only or (), skip or (), forks),
        push=push or open_prs,
        pull_requests=PullRequestPolicy(draft, limit) if open_prs else None,
        jobs=jobs,
        scheduler=scheduler,
        timeout=timeout,
        quiet=quiet,
    )
    totals = run(options)
    try:
        if not quiet:
            typer.echo(f"{totals.text()}\nReport: {printable(str(report / 'index.html'))}")
    except OSError as error:
        raise Failure(f"the run is done, but its summary cannot be printed: {error}") from error
    raise typer.Exit(1 if totals.statuses["failed"] else 0)


def _rules(values: list[str] | None) -> tuple[str, ...]:
    """A misspelt rule is refused now, not once for each repository."""
    if not values:
        return ()
    from ..engine.registry import rule_named

    return tuple(rule_named(name).name for name in rule_names(values))
