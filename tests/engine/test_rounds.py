import pytest

from fixit_pickle.errors import Refusal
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
        (lambda project: ["not a finding"], "AttributeError"),
        (lambda project: None, "TypeError"),
    ],
)
def test_a_faulty_rule_is_named(monkeypatch, check, cause):
    toy_rules.install(monkeypatch, Rule("faulty", "", check))
    with pytest.raises(Refusal, match=f"the rule faulty failed: {cause}.*--ignore faulty"):
        findings("x = 1\n")
