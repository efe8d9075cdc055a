import pytest

from fixit_pickle.engine.plan import make_plan
from fixit_pickle.plugin import Finding, Fix, Rule
from fixit_pickle.source.settings import Settings
from support import toy_rules
from support.trees import findings, temporary_tree


def raises_in_check(project):
    yield {}["key"]


def raises_in_edit(project):
    [statement] = project.modules["train.py"].scope.node.body
    yield Finding(statement, "found", fix=Fix("Divide.", lambda editor: 1 / 0))


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        (raises_in_check, "KeyError: 'key'"),
        (raises_in_edit, "ZeroDivisionError"),
        (lambda project: ["not a finding"], "must give Findings, not str"),
        (lambda project: None, "TypeError"),
    ],
)
def test_a_faulty_rule_is_named_and_the_others_still_run(monkeypatch, check, cause):
    def sound(project):
        yield Finding(project.modules["train.py"].scope.node.body[0], "still found")

    toy_rules.install(monkeypatch, Rule("faulty", "", check), Rule("sound", "", sound))
    found = {each.rule: each for each in findings("x = 1\n")}
    assert cause in f"{found['faulty'].message} {found['faulty'].advice}"
    assert not found["faulty"].fixable
    assert found["sound"].message == "still found"


def test_a_fix_that_never_cures_its_finding_is_withdrawn(monkeypatch):
    def check(project):
        for module in project.modules.values():
            last = module.scope.node.body[-1]
            if module.path == "stuck.py" or not module.mentions("cured"):
                fix = Fix(
                    "Add.",
                    lambda editor, last=last: editor.file(last).insert_after(last, "cured = 1"),
                )
                yield Finding(last, "found", fix=fix)

    toy_rules.install(monkeypatch, Rule("endless", "", check))
    with temporary_tree({"stuck.py": "x = 1\n", "other.py": "y = 1\n"}) as root:
        plan = make_plan(root, Settings())
    assert plan.after == {"other.py": b"y = 1\ncured = 1\n"}
    [left] = plan.left
    assert left.place.path == "stuck.py"
    assert "did not cure" in left.advice
