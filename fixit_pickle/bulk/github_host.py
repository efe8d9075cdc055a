"""GitHub's REST API, through PyGithub.

PyGithub's own retries are off: they resend a POST after a 502, and give up on a bare 429.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

from github import Auth, Github, GithubException
from requests import RequestException
from requests.utils import parse_header_links

from .failure import Failure
from .host import HostedRepository, Proposal, PullRequest
from .pacing import Clock, Pacer

ATTEMPTS = 4
_PAGE_SIZE = 100
_DEFAULT_WAIT = 60.0
# The longest of GitHub's windows is an hour.
_LONGEST_WAIT = 3700.0
# To go on asking while limited gets a token banned.
_MAX_LIMITED_IN_A_ROW = 3 * ATTEMPTS
# A 403 that no wait cures.
_FORBIDDEN = re.compile(
    r"not accessible|archived|permission|must have|SAML|forbids|allow list", re.I
)


class _Rejected(Failure):
    """The server answered, and asking again would not help."""

    def __init__(self, status: int, said: str) -> None:
        super().__init__(f"GitHub answered {status}: {said}")
        self.status = status


class _Passing(Failure):
    """Worth another try. Without `wait`, the request may or may not have taken effect."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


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
        self._limited_in_a_row = Counter[str]()
        self._current_names: dict[str, str] = {}

    def repositories(self, owner: str) -> Iterator[HostedRepository]:
        for data in self._pages(*self._listing(owner)):
            name = self._current_names[data["full_name"]] = data["full_name"]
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
        except _Rejected as rejected:
            if rejected.status != 404:
                raise
            return False
        return True

    def _login(self) -> str:
        # An app's token belongs to no user.
        with contextlib.suppress(_Rejected):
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
                return _pull_request(self._send_once("POST", path, fields)[1])
            except _Rejected as rejected:
                if rejected.status == 422:
                    if found := self.find_pull_request(full_name, proposal.branch):
                        return found
                raise
            except _Passing as passing:
                if attempt < ATTEMPTS:
                    self._wait(passing, attempt)
                # The pull request may have been opened, and only the answer lost.
                if passing.wait is None:
                    if found := self.find_pull_request(full_name, proposal.branch):
                        return found
                if attempt == ATTEMPTS:
                    raise

    def edit_pull_request(self, full_name: str, number: int, body: str) -> None:
        path = f"/repos/{self._current_name(full_name)}/pulls/{number}"
        self._send("PATCH", path, {"body": body})

    def _current_name(self, full_name: str) -> str:
        """Under the name that it had before a transfer, a repository shows no pull requests."""
        if full_name not in self._current_names:
            self._current_names[full_name] = self._send("GET", f"/repos/{full_name}")[1][
                "full_name"
            ]
        return self._current_names[full_name]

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

    def _send(self, verb: str, url: str, fields: dict[str, Any] | None = None) -> tuple[Any, Any]:
        """For requests that do no harm when repeated."""
        for attempt in range(1, ATTEMPTS):
            try:
                return self._send_once(verb, url, fields)
            except _Passing as passing:
                self._wait(passing, attempt)
        return self._send_once(verb, url, fields)

    def _wait(self, passing: _Passing, attempt: int) -> None:
        self._clock.sleep(2.0**attempt if passing.wait is None else passing.wait)

    def _send_once(self, verb: str, url: str, fields: dict[str, Any] | None) -> tuple[Any, Any]:
        if self._limited_in_a_row.total() >= _MAX_LIMITED_IN_A_ROW:
            raise Failure("GitHub keeps limiting this token; run again later")
        send = self._requester.requestJsonAndCheck
        try:
            if verb == "GET":
                answer = send(verb, url, parameters=fields)
            else:
                with self._pacer.write():
                    answer = send(verb, url, input=fields)
        except GithubException as error:
            raise self._translated(verb, error) from None
        except (RequestException, ValueError) as error:
            raise _Passing(f"no usable answer from GitHub: {error}") from None
        except (RuntimeError, AssertionError) as error:
            # PyGithub's way of declining to take the token to another server.
            raise Failure(f"GitHub pointed to another server: {error}") from None
        # Reads may get through while writes are limited, so they clear only their own count.
        self._limited_in_a_row[verb] = 0
        return answer

    def _translated(self, verb: str, error: GithubException) -> Failure:
        said = _message(error.data)
        if error.status >= 500:
            return _Passing(f"GitHub answered {error.status}: {said}")
        asked = _wait_asked(error.headers or {}, self._clock.now())
        is_forbidden = error.status == 403 and asked is None and _FORBIDDEN.search(said)
        if error.status not in (403, 429) or is_forbidden:
            return _Rejected(error.status, said)
        wait = _DEFAULT_WAIT if asked is None else max(asked, 1.0)
        if wait > _LONGEST_WAIT:
            self._limited_in_a_row[verb] = _MAX_LIMITED_IN_A_ROW
            return Failure(f"GitHub asks for a wait of {wait:.0f} s; run again later")
        self._limited_in_a_row[verb] += 1
        return _Passing(f"GitHub answered {error.status} after every wait: {said}", wait)


def _wait_asked(headers: Mapping[str, str], now: float) -> float | None:
    after = headers.get("retry-after", "").strip()
    if after.isdecimal():
        return float(after)
    with contextlib.suppress(ValueError):
        return parsedate_to_datetime(after).timestamp() - now
    # Every answer names the next reset, which matters only when nothing remains.
    reset = headers.get("x-ratelimit-reset", "")
    if reset.isdecimal() and headers.get("x-ratelimit-remaining", "0") == "0":
        return int(reset) + 1 - now
    return None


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
