"""Pushes and pull requests, one repository at a time. The remote's state decides each step."""

from dataclasses import dataclass

from . import job
from .entry import Entry
from .failure import Failure
from .host import Host, Proposal, PullRequest, Rejected
from .pull_request import TITLE, body_for, is_outdated
from .repository import Repository
from .sandbox import Sandbox
from .workdir import Workdir

# A token that may push but not open pull requests must not leave a branch in every repository.
MAX_REJECTED_BRANCHES = 10


@dataclass(frozen=True)
class PullRequestPolicy:
    draft: bool = False
    # New pull requests in this run.
    limit: int | None = None


@dataclass
class Publisher:
    recipe: job.Recipe
    workdir: Workdir
    sandbox: Sandbox
    # Without one, closed pull requests go unseen.
    host: Host | None
    # Without one, it only pushes.
    policy: PullRequestPolicy | None
    _tried: int = 0
    _rejected_branches: int = 0

    def publish(self, repository: Repository, entry: Entry) -> None:
        """Fills in the entry as it goes, so that a Failure leaves a true account."""
        if not (self.host and repository.full_name):
            if self.policy:
                raise Failure(
                    f"it is not on {self.recipe.trusted_server}, so no pull request can be opened; "
                    "use --push alone, or name its server with --github-url"
                )
            self._push(repository, entry)
            return
        pull = self.host.find_pull_request(repository.full_name, self.recipe.branch)
        _link(entry, pull)
        if pull and pull.state != "open":
            entry.push = "merged" if pull.state == "merged" else "declined"
        elif not pull and self._is_at_limit():
            entry.push = "deferred"
        else:
            self._push(repository, entry)
            if entry.push != "held":
                self._propose(self.host, repository.full_name, entry, pull)

    def _is_at_limit(self) -> bool:
        if not self.policy or self.policy.limit is None:
            return False
        return self._tried == self.policy.limit or self._rejected_branches == MAX_REJECTED_BRANCHES

    def _push(self, repository: Repository, entry: Entry) -> None:
        assert entry.head
        clone = self.workdir.clone(repository.key)
        entry.push = self.sandbox.call(job.push, repository, self.recipe, clone, entry.head)

    def _propose(self, host: Host, full_name: str, entry: Entry, pull: PullRequest | None) -> None:
        if not self.policy:
            return
        body = body_for(entry)
        if pull:
            if is_outdated(pull.body, body):
                host.edit_pull_request(full_name, pull.number, body)
            return
        if not entry.base_branch:
            raise Failure("it has no default branch for a pull request to go to")
        proposal = Proposal(self.recipe.branch, entry.base_branch, TITLE, body, self.policy.draft)
        # A failed try counts too: it may have worked, and a fault must not spread past the limit.
        self._tried += 1
        try:
            _link(entry, host.open_pull_request(full_name, proposal))
        except Rejected:
            # It would be rejected in every run, and those after it would never have their turn.
            self._tried -= 1
            self._rejected_branches += entry.push == "pushed"
            raise


def _link(entry: Entry, pull: PullRequest | None) -> None:
    if pull:
        entry.pull_request = {"number": pull.number, "url": pull.url, "state": pull.state}
