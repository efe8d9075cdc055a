"""The coordinator: find the repositories, migrate them in parallel, publish them in order."""

import contextlib
import importlib.util
import os
import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from .. import signals
from ..errors import Refusal, summary_of
from ..source.git import NO_REPO, has_identity, require_branch_name, require_git
from . import job
from .credentials import scrubbed, token
from .entry import Entries, Entry
from .failure import Failure
from .host import Host
from .pacing import Clock, Pacer
from .progress import Display
from .publish import Publisher, PullRequestPolicy
from .report import check_report_folder, write_report
from .report.totals import Totals
from .repository import Repository
from .sandbox import Sandbox
from .server import Server
from .sources import Filter, Finder
from .workdir import Workdir

_LONG_WAIT_SECONDS = 5
_STOPPED_WHILE_PUBLISHING = "the run was stopped while it published this, which may have worked"
_Work = tuple[Repository, job.Analysis | Failure | None]


@dataclass(frozen=True)
class Options:
    sources: Sequence[str]
    workdir: Path
    report: Path
    server: Server
    recipe: job.Recipe
    wanted: Filter = field(default_factory=Filter)
    push: bool = False
    pull_requests: PullRequestPolicy | None = None
    jobs: int | None = None
    scheduler: str | None = None
    timeout: float = 600
    quiet: bool = False


def run(options: Options, clock: Clock | None = None) -> Totals:
    """Once a repository has been worked on, every error is a Failure, and none a Refusal."""
    current = _Run(options, clock or Clock())
    try:
        with signals.as_interrupts():
            return current.run()
    except Exception as error:
        if not current.has_begun:
            raise
        cause = scrubbed(str(error) if isinstance(error, OSError | Refusal) else summary_of(error))
        raise Failure(f"stopped part of the way; clones and pushes so far stay: {cause}") from error


class _Run:
    def __init__(self, options: Options, clock: Clock) -> None:
        self.options = options
        self.clock = clock
        self.workdir = Workdir(Path(os.path.realpath(options.workdir)))
        self.display = Display(options.quiet)
        self.sandbox = Sandbox(options.timeout)
        self.has_begun = False

    def run(self) -> Totals:
        options = self.options
        self._check()
        finder = Finder(
            options.server,
            lambda: self._host,
            self.workdir.root,
            options.wanted,
            options.push,
            self.display.warn,
        )
        repositories = finder.find(options.sources)
        with self._analyses(repositories) as work, self.workdir.opened():
            entries = Entries(self.workdir.scratch, repositories)
            self.has_begun = True
            try:
                self._migrate_all(repositories, work, entries)
                if options.push:
                    # Written now as well, since publishing can take hours.
                    write_report(options.report, entries)
                    self._publish_all(repositories, entries)
            finally:
                with signals.ignored():
                    self.sandbox.close()
                    totals = write_report(options.report, entries)
        return totals

    def _check(self) -> None:
        options = self.options
        require_git()
        if not re.fullmatch(r"[!-~]*", token() or ""):
            raise Refusal("the token in GITHUB_TOKEN or GH_TOKEN holds a character that none has")
        self.workdir.writes()
        check_report_folder(options.report)
        if options.pull_requests:
            _require_extra("github", "--open-prs")
            if not token():
                raise Refusal("--open-prs needs a token in GITHUB_TOKEN or GH_TOKEN")
        require_branch_name(options.recipe.branch)
        # The clones see only the user's global configuration.
        if not (options.recipe.dry_run or has_identity(Path(), NO_REPO)):
            raise Refusal(
                "git does not know who you are; set user.name and user.email with "
                "`git config --global`, or use --dry-run"
            )

    @cached_property
    def _host(self) -> Host:
        """One for the run, so that what a listing said is not asked again."""
        _require_extra("github", "a github: source")
        from .github_host import GitHubHost

        clock = Clock(self.clock.now, self._sleep)
        pacer = Pacer(clock, self.workdir.writes, self.workdir.save_writes)
        return GitHubHost(self.options.server.api_url, token(), clock, pacer)

    def _sleep(self, seconds: float) -> None:
        if seconds >= _LONG_WAIT_SECONDS:
            self.display.say(f"Waiting {seconds:.0f} s for GitHub")
        self.clock.sleep(seconds)

    @contextlib.contextmanager
    def _analyses(self, repositories: list[Repository]) -> Iterator[Iterator[_Work]]:
        """Those to work on, each with what a cluster has made of it, if there is one."""
        options = self.options
        usable = [each for each in repositories if not (each.skipped or each.failed)]
        if not options.scheduler:
            yield ((repository, None) for repository in usable)
            return
        _require_extra("dask", "--scheduler")
        from .cluster import Cluster

        cluster = Cluster(options.scheduler, options.timeout, self.display.warn)
        with contextlib.closing(cluster):
            yield cluster.analyses(usable, options.recipe)

    def _migrate_all(
        self, repositories: list[Repository], work: Iterator[_Work], entries: Entries
    ) -> None:
        turn, stopped = threading.Lock(), threading.Event()
        with self.display.stage("Migrating", len(repositories)) as advance:

            def record(repository: Repository, entry: Entry) -> None:
                if not entry.patch:
                    self.workdir.patch(repository.key).unlink(missing_ok=True)
                entries[repository] = entry
                advance(entry)

            def take_turns() -> None:
                while not stopped.is_set():
                    with turn:
                        item = next(work, None)
                    if not item:
                        return
                    entry = self._migrate(*item)
                    if not stopped.is_set():
                        record(item[0], entry)

            for each in repositories:
                if each.skipped:
                    record(each, Entry.of(each, "skipped", each.skipped))
                elif each.failed:
                    record(each, Entry.of(each, "failed", each.failed))
            jobs = min(self.options.jobs or _processors(), len(repositories))
            pool = ThreadPoolExecutor(jobs)
            try:
                for thread in as_completed([pool.submit(take_turns) for _ in range(jobs)]):
                    thread.result()
            finally:
                # After Ctrl-C, closing the sandbox and the cluster is what ends the threads.
                stopped.set()
                pool.shutdown(wait=False)

    def _migrate(self, repository: Repository, analysis: job.Analysis | Failure | None) -> Entry:
        if isinstance(analysis, Failure):
            return Entry.of(repository, "failed", str(analysis))
        recipe = self.options.recipe
        try:
            return self.sandbox.call(job.migrate, repository, recipe, self.workdir, analysis)
        except Failure as failure:
            return Entry.of(repository, "failed", str(failure))

    def _publish_all(self, repositories: list[Repository], entries: Entries) -> None:
        options = self.options
        changed = [each for each in repositories if entries[each].head]
        # Even a mere push asks the host, where it can, so as not to revive a declined branch.
        can_ask = token() and _has_extra("github") and any(each.full_name for each in changed)
        host = self._host if can_ask else None
        publisher = Publisher(
            options.recipe, self.workdir, self.sandbox, host, options.pull_requests
        )
        with self.display.stage("Publishing", len(changed)) as advance:
            for repository in changed:
                entry = entries[repository]
                try:
                    publisher.publish(repository, entry)
                except Failure as failure:
                    entry.status, entry.reason = "failed", scrubbed(str(failure))
                except Exception as error:
                    entry.status, entry.reason = "failed", scrubbed(f"crashed: {summary_of(error)}")
                except KeyboardInterrupt:
                    entry.status, entry.reason = "failed", _STOPPED_WHILE_PUBLISHING
                    raise
                finally:
                    entries[repository] = entry
                advance(entry)


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _has_extra(extra: str) -> bool:
    return importlib.util.find_spec({"dask": "distributed"}.get(extra, extra)) is not None


def _require_extra(extra: str, feature: str) -> None:
    if not _has_extra(extra):
        raise Refusal(f"{feature} needs the `{extra}` extra: install fixit-pickle[{extra}]")
