"""More code may make the tool less sure. It must never make it bolder, or silent."""

import functools
import random
from collections import Counter

import pytest

import fixit_pickle
from support.corpus import CASES
from support.growth import GROWTHS
from support.traps import TRAPS
from support.trees import temporary_tree

NOTE = "lost-trail"
TRICKY = TRAPS | {case.name: case.files for case in CASES if case.expect == "unbroken"}
PLAIN = {case.name: case.files for case in CASES if case.expect == "fixed"}
REPOSITORIES = TRICKY | PLAIN
# One count that passes only the small budgets, and one that passes the large ones too.
COUNTS = (range(4, 41), range(170, 301))


def pytest_generate_tests(metafunc):
    """Each growth for a tricky repository, and a seeded two for a plain one."""
    if "growth" in metafunc.fixturenames:
        seed = metafunc.config.getoption("--growth-seed")
        pairs = [
            pytest.param(name, growth, seed, id=f"{name}-{growth.__name__}")
            for name in REPOSITORIES
            for growth in (
                GROWTHS if name in TRICKY else random.Random(f"{seed}{name}").sample(GROWTHS, 2)
            )
        ]
        metafunc.parametrize(("name", "growth", "seed"), pairs)


def findings_in(files):
    with temporary_tree(files) as root:
        report = fixit_pickle.check(root)
    assert not report.skipped
    return report.findings


@functools.cache
def original_findings(name):
    return findings_in(REPOSITORIES[name])


def key(finding, place=None):
    place = place or finding.place
    return finding.rule, place.path, place.line


def violations(before, after):
    declined = {key(finding) for finding in before if not finding.fixable}
    fixed_before, fixed_after = (Counter(key(f) for f in fs if f.fixable) for fs in (before, after))
    for each in sorted(declined & set(fixed_after - fixed_before)):
        yield "now an edit", each
    notes_before, notes_after = ({key(f) for f in fs if f.rule == NOTE} for fs in (before, after))
    if not notes_after - notes_before:
        # A fault that is reported once may be reported at another of its places.
        named = {key(f, place) for f in after for place in (f.place, *f.evidence)}
        for each in sorted({key(finding) for finding in before} - named):
            yield "gone without a note", each


def test_growth(name, growth, seed):
    files, rng = REPOSITORIES[name], random.Random(f"{seed}{name}{growth.__name__}")
    # The large count takes most of the time, so a seeded third of the tests draw it.
    for count in map(rng.choice, COUNTS if rng.random() < 1 / 3 else COUNTS[:1]):
        if not (added := growth(files, count, rng)):
            pytest.skip("nothing there to imitate or wrap")
        found = list(violations(original_findings(name), findings_in(files | added)))
        assert not found, f"with {count}: {found}"


def test_there_are_findings_to_lose_and_declines_to_overturn():
    faults = {name: [f for f in original_findings(name) if f.rule != NOTE] for name in TRICKY}
    assert all(any(f.rule != "worker-count" for f in faults[name]) for name in TRAPS)
    assert sum(any(not f.fixable for f in found) for found in faults.values()) >= 8
