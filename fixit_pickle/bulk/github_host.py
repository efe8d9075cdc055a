"""GitHub's REST API, through PyGithub.

PyGithub's own retries are off: they resend a POST after a 502, and give up on a bare 429.
"""

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from github import Auth, Github, GithubException
from requests import RequestException
from requests.utils import parse_header_links

from .failure import Failure
from .host import HostedRepository, Proposal, PullRequest, Rejected
from .pacing import Clock, Pacer

ATTEMPTS = 4
_PAGE_SIZE = 100
_DEFAULT_WAIT = 60.0
# The longest of GitHub's windows is an hour.
_LONGEST_WAIT = 3700.0
# From a minute, doubled each time, these outlast that hour. To go on asking gets a token banned.
_MAX_WAITS = 6
_SAYS_LIMITED = re.compile(r"rate limit|abuse detection|submitted too quickly", re.I)

_Fields = dict[str, Any] | None


class _Passing(Failure):
    """Worth another try. The request may or may not have taken effect."""


class _Limited(Exception):
    """The request had no effect, and nor will any other before the wait is over."""

    def __init__(self, said: str, wait: float, is_quota: bool) -> None:
        super().__init__(said)
        self.wait, self.is_quota = wait, is_quota


class GitHubHost:
    def __init__(self, api_url: str, token: str | None, clock: Clock, pacer: Pacer) -> None:
        self._requester = Github(
            auth=Auth.Token(token) if token else None,
            base_url=api_url,
            timeout=30,
            user_agent="fixit-pickle",
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester
        self._has_token = bool(token)
        self._clock = clock
        self._pacer = pacer
        self._gave_up: str | None = None
        self._current_names: dict[str, str] = {}

    def repositories(self, owner: str) -> Iterator[HostedRepository]:
        for data in self._pages(*self._listing(owner)):
            name = self._current_names[data["full_name"].lower()] = data["full_name"]
            archived = bool(data.get("archived") or data.get("disabled"))
            yield HostedRepository(name, data["clone_url"], archived, bool(data.get("fork")))

    def _listing(self, owner: str) -> tuple[str, dict[str, str]]:
        order = {"sort": "full_name"}
        if self._exists(f"/orgs/{quote(owner)}"):
            return f"/orgs/{quote(owner)}/repos", {"type": "all", **order}
        # Only this listing has a user's private repositories.
        if self._login().lower() == owner.lower():
            return "/user/repos", {"affiliation": "owner", **order}
        if self._exists(f"/users/{quote(owner)}"):
            return f"/users/{quote(owner)}/repos", {"type": "owner", **order}
        raise Failure(f"GitHub has no organisation or user named {owner}")

    def _exists(self, path: str) -> bool:
        try:
            self._send("GET", path)
        except Rejected as rejected:
            if rejected.status != 404:
                raise
            return False
        return True

    def _login(self) -> str:
        # An app's token belongs to no user.
        with contextlib.suppress(Rejected):
            if self._has_token:
                return str(self._send("GET", "/user")[1]["login"])
        return ""

    def find_pull_request(self, full_name: str, branch: str) -> PullRequest | None:
        name = self._current_name(full_name)
        query = {"state": "all", "head": f"{name.partition('/')[0]}:{branch}"}
        found = [
            _pull_request(data)
            for data in self._pages(f"/repos/{name}/pulls", query)
            if data["head"]["ref"] == branch
        ]
        return max(found, key=lambda pull: (pull.state == "open", pull.number), default=None)

    def open_pull_request(self, full_name: str, proposal: Proposal) -> PullRequest:
        path = f"/repos/{self._current_name(full_name)}/pulls"
        fields = {
            "title": proposal.title,
            "body": proposal.body,
            "head": proposal.branch,
            "base": proposal.base,
            "draft": proposal.draft,
        }
        attempt = 0
        while True:
            attempt += 1
            try:
                return _pull_request(self._send_within_limits("POST", path, fields)[1])
            except Rejected as rejected:
                if rejected.status == 422:
                    if found := self.find_pull_request(full_name, proposal.branch):
                        return found
                raise
            except _Passing:
                if attempt < ATTEMPTS:
                    self._clock.sleep(2.0**attempt)
                # The pull request may have been opened, and only the answer lost.
                if found := self.find_pull_request(full_name, proposal.branch):
                    return found
                if attempt == ATTEMPTS:
                    raise

    def edit_pull_request(self, full_name: str, number: int, body: str) -> None:
        path = f"/repos/{self._current_name(full_name)}/pulls/{number}"
        self._send("PATCH", path, {"body": body})

    def _current_name(self, full_name: str) -> str:
        """Under the name that it had before a transfer, a repository shows no pull requests."""
        if (key := full_name.lower()) not in self._current_names:
            self._current_names[key] = self._send("GET", f"/repos/{full_name}")[1]["full_name"]
        return self._current_names[key]

    def _pages(self, path: str, query: dict[str, str]) -> Iterator[Any]:
        """PyGithub's PaginatedList would keep every page in memory."""
        headers, items = self._send("GET", path, {**query, "per_page": _PAGE_SIZE})
        while items:
            if not isinstance(items, list):
                raise Failure(f"the answer to {path} is not GitHub's; check --github-url")
            yield from items
            links = {x.get("rel"): x["url"] for x in parse_header_links(headers.get("link", ""))}
            if "next" not in links:
                return
            headers, items = self._send("GET", links["next"])

    def _send(self, verb: str, url: str, fields: _Fields = None) -> tuple[Any, Any]:
        """For requests that do no harm when repeated."""
        for attempt in range(1, ATTEMPTS):
            try:
                return self._send_within_limits(verb, url, fields)
            except _Passing:
                self._clock.sleep(2.0**attempt)
        return self._send_within_limits(verb, url, fields)

    def _send_within_limits(self, verb: str, url: str, fields: _Fields) -> tuple[Any, Any]:
        """A limit holds for the token, so one that lasts ends the asking for all repositories."""
        waits, backoff = 0, 0.0
        while not self._gave_up:
            try:
                return self._send_once(verb, url, fields)
            except _Limited as limited:
                if waits == _MAX_WAITS or limited.wait > _LONGEST_WAIT:
                    self._gave_up = f"{limited}; wait at least {limited.wait:.0f} s"
                    break
                waits += 1
                if not limited.is_quota:
                    backoff = min(max(limited.wait, 2 * backoff), _LONGEST_WAIT)
                self._clock.sleep(limited.wait if limited.is_quota else backoff)
        raise Failure(f"{self._gave_up}, and run again")

    def _send_once(self, verb: str, url: str, fields: _Fields) -> tuple[Any, Any]:
        send = self._requester.requestJsonAndCheck
        try:
            if verb == "GET":
                return send(verb, url, parameters=fields)
            with self._pacer.write():
                return send(verb, url, input=fields)
        except GithubException as error:
            raise _translated(error, self._clock.now()) from None
        except (RequestException, ValueError) as error:
            raise _Passing(f"no usable answer from GitHub: {error}") from None
        except (RuntimeError, AssertionError) as error:
            # PyGithub's way of declining to take the token to another server.
            raise Failure(f"GitHub pointed to another server: {error}") from None


def _translated(error: GithubException, now: float) -> Exception:
    status, headers = error.status, error.headers or {}
    said = f"GitHub answered {status}: {_message(error.data)}"
    if status >= 500:
        return _Passing(said)
    after, reset = headers.get("retry-after", "").strip(), headers.get("x-ratelimit-reset", "")
    wait = float(after) if after.isdecimal() else None
    # Every answer names the next reset, which matters only when nothing remains.
    is_quota = wait is None and reset.isdecimal() and headers.get("x-ratelimit-remaining") == "0"
    if is_quota:
        wait = int(reset) + 1 - now
    if status == 429 or (status == 403 and wait is not None) or _SAYS_LIMITED.search(said):
        return _Limited(said, _DEFAULT_WAIT if wait is None else max(wait, 1.0), is_quota)
    return Rejected(said, status)


def _message(data: object) -> str:
    if not isinstance(data, dict):
        return "no message"
    details = [
        (each.get("message") or f"{each.get('field')} is {each.get('code')}")
        if isinstance(each, dict)
        else each
        for each in data.get("errors") or ()
    ]
    return "; ".join(map(str, [data.get("message") or "no message", *details]))


def _pull_request(data: Mapping[str, Any]) -> PullRequest:
    pull = PullRequest(data["number"], data["html_url"], "open", data.get("body") or "")
    if data["state"] == "open":
        return pull
    return pull._replace(state="merged" if data.get("merged_at") else "closed")
