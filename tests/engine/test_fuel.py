"""A task that runs out of fuel says so, edits nothing on a guess, and leaves nothing for later."""

import pytest

from fixit_pickle.analysis import project
from support.corpus import CASES
from support.programs import output_of
from support.trees import findings, rewrite

MIXED = [
    case
    for case in CASES
    if case.name.startswith(("mixed-text", "lambda-registry", "value-config"))
]


@pytest.mark.parametrize("fuel", [0, 40, 400])
@pytest.mark.parametrize("case", MIXED, ids=lambda case: case.name)
def test_less_fuel_shows_as_a_lost_trail(case, fuel, monkeypatch):
    def faults():
        return {(each.rule, each.place.path, each.place.line) for each in findings(case.files)}

    every = faults()
    monkeypatch.setattr(project, "_fuel_for", lambda _: fuel)
    found = faults()
    assert every <= found or "lost-trail" in {rule for rule, _, _ in found}
    # `rewrite` also checks that a second run changes nothing.
    assert (
        output_of(rewrite(case.files), "fork", case.run, case.before, case.files).strip()
        == case.stdout.strip()
    )
