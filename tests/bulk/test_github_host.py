import pytest

from fixit_pickle.bulk.failure import Failure
from fixit_pickle.bulk.github_host import ATTEMPTS, GitHubHost
from fixit_pickle.bulk.host import Proposal, Rejected
from fixit_pickle.bulk.pacing import Pacer
from support.fake_github import NOT_PERMITTED, SECONDARY, TOKEN, FakeClock, Fault, invalid

PROPOSAL = Proposal("review", "main", "Title", "Body", draft=False)
START = int(FakeClock().now())


def pacer(clock, saved):
    return Pacer(clock, lambda: saved[-1], saved.append)


@pytest.fixture
def host(github):
    github.add("lab/a")
    return GitHubHost(github.url, TOKEN, github.clock, pacer(github.clock, [[]]))


def names(host, owner):
    return [repository.full_name for repository in host.repositories(owner)]


def test_follows_pages_and_repeats_only_the_one_that_failed(github, host):
    github.page_size = 2
    for name in "bcde":
        github.add(f"lab/{name}")
    listing = host.repositories("lab")
    first = next(listing)
    github.faults = [Fault("GET", 502)]
    assert [each.full_name for each in (first, *listing)] == [f"lab/{n}" for n in "abcde"]
    assert [path for *_, path in github.requests].count("/orgs/lab/repos") == 4


def test_lists_users_and_the_token_owners_private_repositories(github, host):
    for name in ("ada", "bob"):
        github.add(f"{name}/open")
        github.add(f"{name}/secret", private=True)
    assert names(host, "ada") == ["ada/open", "ada/secret"]
    assert names(host, "bob") == ["bob/open"]
    with pytest.raises(Failure, match="no organisation or user named eve"):
        names(host, "eve")


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"Retry-After": 7, "X-RateLimit-Remaining": 0, "X-RateLimit-Reset": START + 900}, 7),
        ({"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": START + 900}, 901),
        ({"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": START - 900}, 1),
        ({"X-RateLimit-Remaining": 4000, "X-RateLimit-Reset": START + 900}, 60),
        ({"Retry-After": "soon"}, 60),
        ({}, 60),
    ],
)
def test_waits_as_long_as_asked(github, host, status, headers, wait):
    github.faults = [Fault("POST", status, headers, SECONDARY)]
    assert host.open_pull_request("lab/a", PROPOSAL).number == 1
    assert github.clock.sleeps == [wait]


@pytest.mark.parametrize(
    ("fault", "waits"),
    [
        (invalid("was submitted too quickly"), [60, 120, 240, 480]),
        (Fault("POST", 403, message=SECONDARY), [60, 120, 240, 480]),
        (Fault("POST", 403, {"Retry-After": 1000}), [1000, 2000, 3700, 3700]),
        (Fault("POST", 429), [60, 120, 240, 480]),
        (
            Fault("POST", 403, {"X-RateLimit-Remaining": 0}, "API rate limit exceeded for user 1."),
            [901] * 4,
        ),
    ],
)
def test_waits_double_unless_the_quota_is_used_up(github, host, fault, waits):
    github.faults = [fault] * 4
    assert host.open_pull_request("lab/a", PROPOSAL).number == 1
    assert github.clock.sleeps == waits


@pytest.mark.parametrize(
    ("headers", "waits"), [({}, [60, 120, 240, 480, 960, 1920]), ({"Retry-After": 86400}, [])]
)
def test_a_lasting_limit_ends_the_asking(github, host, headers, waits):
    github.faults = [Fault("POST", 429, headers)] * 100
    with pytest.raises(Failure, match=r"429.*run again"):
        host.open_pull_request("lab/a", PROPOSAL)
    asked = len(github.requests)
    with pytest.raises(Failure, match="run again"):
        host.find_pull_request("lab/b", "review")
    assert (github.clock.sleeps, len(github.requests)) == (waits, asked)


def test_tries_after_a_server_error_are_bounded(github, host):
    github.faults = [Fault("POST", 502)] * 100
    with pytest.raises(Failure, match="502"):
        host.open_pull_request("lab/a", PROPOSAL)
    assert (github.clock.sleeps, len(github.writes())) == ([2, 4, 8], ATTEMPTS)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (Fault("POST", 403, message="Resource not accessible by integration"), "not accessible"),
        (Fault("POST", 403, message=NOT_PERMITTED), "not permitted"),
        (Fault("POST", 403, message="Forbidden"), "403"),
        (invalid("Draft pull requests are not supported in this repository."), "Draft"),
    ],
)
def test_does_not_wait_for_what_waiting_cannot_cure(github, host, fault, said):
    github.faults = [fault]
    with pytest.raises(Rejected, match=said):
        host.open_pull_request("lab/a", PROPOSAL)
    assert (github.clock.sleeps, len(github.writes())) == ([], 1)


@pytest.mark.parametrize("status", [502, None])
@pytest.mark.parametrize(("takes_effect", "posts"), [(True, 1), (False, 2)])
def test_looks_before_it_posts_again(github, host, status, takes_effect, posts):
    github.faults = [Fault("POST", status, takes_effect=takes_effect)]
    assert host.open_pull_request("lab/a", PROPOSAL).number == 1
    assert (len(github.pulls), len(github.writes())) == (1, posts)


def test_a_422_leads_to_the_pull_request_that_exists(github, host):
    first = host.open_pull_request("lab/a", PROPOSAL)
    assert host.open_pull_request("lab/a", PROPOSAL) == first
    assert len(github.pulls) == 1


def test_finds_a_closed_pull_request_after_a_transfer(github, host):
    host.open_pull_request("lab/a", PROPOSAL)
    github.pulls[0]["state"] = "closed"
    github.moved["bob/old"] = "lab/a"
    assert host.find_pull_request("bob/old", "review").state == "closed"
    assert host.find_pull_request("bob/old", "other") is None


def test_writes_keep_within_every_limit_across_a_restart():
    clock, saved, times = FakeClock(), [[]], []
    for _ in range(3):
        restarted = pacer(clock, saved)
        for _ in range(400):
            with restarted.write():
                times.append(clock.now())
    for count, seconds in ((1, 1), (80, 60), (500, 3600)):
        assert min(b - a for a, b in zip(times, times[count:], strict=False)) >= seconds
    assert times[-1] - times[0] == 2 * 3600 + 199
