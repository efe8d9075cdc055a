"""A task that runs out of fuel says so, edits nothing on a guess, and leaves nothing for later."""

import ast

import pytest

from fixit_pickle.analysis import project
from fixit_pickle.analysis.flow.values import origin
from fixit_pickle.analysis.processes import pickling
from fixit_pickle.analysis.syntax.scopes import Module
from support.corpus import CASES
from support.programs import output_of
from support.trees import findings, project_of, rewrite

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


def test_more_effort_follows_a_trail_that_the_fuel_did_not_cover(monkeypatch):
    monkeypatch.setattr(project, "_fuel_for", lambda _: 40)
    files = MIXED[0].files
    [note, *_] = [each for each in findings(files) if each.rule == "lost-trail"]
    assert "`effort = 10`" in note.advice
    assert "lost-trail" not in {each.rule for each in findings(files, effort=100)}


def test_an_answer_that_is_cut_short_goes_when_a_file_that_it_shows_is_edited(monkeypatch):
    monkeypatch.setattr(project, "_fuel_for", lambda _: 0)
    data = "class Data:\n    def __init__(self, f):\n        self.f = f\n"
    train = (
        "from data import Data\nfrom torch.utils.data import DataLoader\n"
        "DataLoader(Data(lambda x: x), num_workers=2)\n"
    )
    before = project_of({"data.py": data, "train.py": train})
    assert any(isinstance(origin(each.value), ast.Lambda) for each in before.pickling.all)
    old = before.modules["train.py"]
    after = before.with_modules({old.path: Module(old.source.with_text(f"\n{train}"))})
    made = [origin(each.value) for each in after.pickling.all]
    assert [node.lineno for node in made if isinstance(node, ast.Lambda)] == [4]


def test_without_fuel_an_edit_does_not_lead_further_than_check_got(monkeypatch):
    monkeypatch.setattr(project, "_fuel_for", lambda _: 0)
    calls = " or ".join(["nothing()"] * 80)
    deep = "def nothing():\n    return None\nclass Data:\n    def __init__(self):\n"
    deep += f"        self.f = {calls} or (lambda: 0)\n"
    train = "from deep import *\nfrom torch.utils.data import DataLoader\n"
    before = project_of({"deep.py": deep, "train.py": f"{train}DataLoader(Data(), num_workers=2)"})

    def lambdas(snapshot):
        return [each for each in snapshot.pickling.all if type(origin(each.value)) is ast.Lambda]

    assert not lambdas(before)
    after = before.with_modules({})
    after.memo.entries.clear()
    monkeypatch.setattr(pickling, "_STEPS_BY_DEPTH", (5000,) * 5)
    assert not lambdas(after)
    assert lambdas(after.afresh())


HOLDER = """
    import lmdb
    from torch.utils.data import DataLoader
    class Data:
        def __init__(self, given):
            self.index = {}
    DataLoader(Data(lambda: 0), num_workers=2)
"""


@pytest.mark.parametrize(
    ("value", "rule"),
    [("given", "lost-trail"), ("[lambda: 0]", "local-callable"), ("lmdb.open('a')", "lazy-handle")],
)
def test_without_fuel_an_attribute_named_like_a_number_is_found_or_noted(value, rule, monkeypatch):
    monkeypatch.setattr(project, "_fuel_for", lambda _: 0)
    assert rule in {each.rule for each in findings(HOLDER.format(value))}


@pytest.mark.parametrize(("fuel", "rule"), [(0, "lost-trail"), (100_000, "local-callable")])
def test_an_annotation_with_many_subclasses_is_followed_or_noted(fuel, rule, monkeypatch):
    monkeypatch.setattr(project, "_fuel_for", lambda _: fuel)
    code = "import pickle\nclass Base: ...\ndef save(given: Base):\n    pickle.dumps(given)\n"
    code += "".join(f"class Part{number}(Base): ...\n" for number in range(40))
    code += "class Last(Base):\n    def __init__(self):\n        self.step = lambda: 0\n"
    assert rule in {each.rule for each in findings(code)}


@pytest.mark.parametrize(
    ("rows", "is_guarded", "is_handed"),
    [
        ("range(4)", True, False),
        ("tangle.Rows0()", True, True),
        ("__import__(input()).Rows0()", True, True),
    ],
)
def test_no_guard_past_a_lost_trail_drops_a_global(rows, is_guarded, is_handed, monkeypatch):
    monkeypatch.setattr(project, "_fuel_for", lambda _: 0)
    tangle = "from torch.utils.data import Dataset\n" + "".join(
        f"class Rows{n}(Dataset):\n    def __init__(self):\n        self.rest = Rows{n + 1}()\n"
        for n in range(200)
    )
    script = "import tangle\nfrom torch.utils.data import DataLoader\n"
    tangle += "SIZE = 1\nclass Rows200(Dataset):\n    def __len__(self):\n        return SIZE\n"
    tangle += "def resize():\n    global SIZE\n    SIZE = len(input())\n"
    script += "tangle.resize()\n"
    script += f"for batch in DataLoader({rows}, num_workers=2):\n    print(batch)\n"
    after = rewrite({"tangle.py": tangle, "train.py": script}, "main-guard")
    assert ("__main__" in after["train.py"]) == is_guarded
    assert ('inherit(globals(), "SIZE")' in after["tangle.py"]) == is_handed
