"""All that a migration asks of a code host."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Protocol

from .failure import Failure


class Rejected(Failure):
    """The host answered: the request had no effect, and asking again would not help."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class HostedRepository(NamedTuple):
    full_name: str
    clone_url: str
    archived: bool
    fork: bool


class PullRequest(NamedTuple):
    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    body: str


class Proposal(NamedTuple):
    branch: str
    base: str
    title: str
    body: str
    draft: bool


class Host(Protocol):
    """Each method raises Failure once its retries are used up."""

    def repositories(self, owner: str) -> Iterator[HostedRepository]: ...

    def find_pull_request(self, full_name: str, branch: str) -> PullRequest | None:
        """The branch's open pull request, else its newest."""

    def open_pull_request(self, full_name: str, proposal: Proposal) -> PullRequest:
        """Never opens a second one for a branch, however often it has to try."""

    def edit_pull_request(self, full_name: str, number: int, body: str) -> None: ...
