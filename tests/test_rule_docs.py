"""Every rule has a page, and its example is what the rule really does."""

import pytest

from fixit_pickle.engine.registry import installed_rules
from support.manual import DOCS, ROOT, code_blocks
from support.trees import findings, rewrite

PACKAGES = [path for path in ROOT.glob("codemods/*/__init__.py") if "RULE =" in path.read_text()]
OURS = {path.parent.name.replace("_", "-") for path in PACKAGES}
each_rule = pytest.mark.parametrize(
    "rule", [rule for rule in installed_rules() if rule.name in OURS], ids=lambda rule: rule.name
)


def test_rules_and_pages_match():
    assert {rule.name for rule in installed_rules()} >= OURS
    assert {page.stem for page in DOCS.glob("rules/*.md")} == OURS | {"lost-trail"}


@each_rule
def test_after_is_what_the_rule_makes_of_before(rule):
    assert rule.summary
    assert findings(rule.before, rule.name)
    assert rule.after != rule.before
    assert rewrite(rule.before, rule.name)["train.py"] == rule.after


@each_rule
def test_page_has_the_example_and_the_errors(rule):
    blocks = code_blocks(f"rules/{rule.name}.md", "python")
    assert rule.before in blocks
    assert rule.after in blocks
    assert rule.errors
    page = (DOCS / "rules" / f"{rule.name}.md").read_text("utf-8")
    assert [error for error in rule.errors if error not in page] == []
