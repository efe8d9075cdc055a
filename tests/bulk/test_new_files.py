"""A plan that adds a file."""

import pytest

from fixit_pickle.bulk.publish import PullRequestPolicy
from fixit_pickle.bulk.sandbox import Sandbox
from fixit_pickle.engine.commit import Commit
from fixit_pickle.engine.plan import Plan
from support.commands import git
from support.lab import BRANCH, OLD

AFTER = {"a.py": b"from helper import x\n", "helper.py": b"x = None\n"}
COMMIT = Commit("probe", "Add", (), {"a.py": OLD.encode()}, AFTER)


@pytest.fixture(autouse=True)
def our_plan(monkeypatch):
    """A sandbox would not see the plan, so its calls run in this process."""
    monkeypatch.setattr(Sandbox, "call", lambda _, function, *args: function(*args))
    monkeypatch.setattr(
        "fixit_pickle.engine.plan.make_plan", lambda root, _: Plan(root, (COMMIT,), (), ())
    )


def test_patch_report_and_pull_request_hold_it(lab):
    bare = lab.add("a", {"a.py": OLD})
    for push in ("pushed", "unchanged"):
        entry = lab.run("github:lab", push=True, pull_requests=PullRequestPolicy())["a"]
        assert (entry["push"], entry["pull_request"]["number"]) == (push, 1)
    assert entry["rewrites"][0]["paths"] == ["a.py", "helper.py"]
    assert "new file mode 100644" in entry["diff"]
    copy = lab.root / "authors/a"
    git(copy, "apply", "--index", lab.work / entry["patch"])
    assert git(bare, "rev-parse", f"{BRANCH}^{{tree}}") == git(copy, "write-tree")


@pytest.mark.parametrize("dry_run", [True, False])
@pytest.mark.parametrize(
    ("other", "words"), [("Helper.py", "git tracks Helper.py"), (".gitignore", "would ignore")]
)
def test_name_that_cannot_be_added_fails_the_repository(lab, dry_run, other, words):
    lab.add("a", {"a.py": OLD, other: "helper.py\n"})
    entry = lab.run(recipe={"dry_run": dry_run})["a"]
    assert (entry["status"], entry["patch"], entry["head"]) == ("failed", None, None)
    assert words in entry["reason"]
