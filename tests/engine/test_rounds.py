import pytest

from fixit_pickle.plugin import Finding, Fix, Rule
from support import toy_rules
from support.trees import findings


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
