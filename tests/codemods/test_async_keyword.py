import pytest

from fixit_pickle.engine.plan import check, make_plan
from fixit_pickle.source.settings import Settings
from support.trees import findings, rewrite, write_files

RULE = "async-keyword"
LOADER = (
    "from torch.utils.data import DataLoader\n"
    "def batches(n):\n"
    "    return DataLoader([], num_workers=n, collate_fn=lambda b: b.cuda(async=True))\n"
)


def test_only_the_keyword_changes(tmp_path):
    code = (
        "# -*- coding: gbk -*-\r\n"
        "x = '数 async=1', a.cuda(0, async = True), b.to(\r\n  async=f)  # async=\r\n"
    )
    new = code.replace("async = ", "non_blocking = ").replace("async=f", "non_blocking=f")
    assert len(findings(code.encode("gbk"))) == 2
    plan = make_plan(write_files(tmp_path, code.encode("gbk")), Settings())
    assert plan.after == {"train.py": new.encode("gbk")}


def test_it_has_a_commit_of_its_own_before_any_other_rule(tmp_path):
    root = write_files(tmp_path, LOADER)
    settings = Settings(select=("local-callable",))
    assert [commit.rule for commit in make_plan(root, settings).commits] == [RULE, "local-callable"]
    assert [finding.fixable for finding in check(root, settings).findings] == [True, True]


def test_no_other_rule_edits_the_file_if_it_is_ignored(tmp_path):
    plan = make_plan(write_files(tmp_path, LOADER), Settings(ignore=(RULE,)))
    assert not plan.commits
    assert RULE in plan.left[0].advice


@pytest.mark.parametrize(
    "code",
    ["def send(async=True):\n    pass\n", "send(async=True)\n", "x.cuda(async=True)\nprint x\n"],
)
def test_any_other_file_stays_unread(tmp_path, code):
    report = check(write_files(tmp_path, code), Settings())
    assert (report.findings, [each.path for each in report.skipped]) == ((), ["train.py"])


def test_a_script_without_a_suffix_is_rewritten():
    after = rewrite({"bin/train": "#!/usr/bin/env python\n" + LOADER})["bin/train"]
    assert "non_blocking=True" in after and "lambda" not in after
