import subprocess
import sys

import pytest

import fixit_pickle
from fixit_pickle import api, plugin
from support.commands import GIT_ENV, git, make_repo, tool
from support.manual import DOCS, code_blocks
from support.sample import FAULTY
from support.trees import write_files


def test_the_example_in_the_manual(tmp_path, monkeypatch, capsys):
    repo = make_repo(tmp_path / "repo", FAULTY)
    monkeypatch.chdir(tmp_path)
    for name, value in GIT_ENV.items():
        monkeypatch.setenv(name, value)
    exec(code_blocks("api.md", "python")[0], {})
    subject = git(repo, "log", "--format=%s", "main..spawn")
    assert capsys.readouterr() == (f"data/scale.py 3 local-callable\n{subject}\nReview spawn\n", "")
    assert fixit_pickle.check(repo).findings == ()
    assert fixit_pickle.apply(fixit_pickle.plan(repo)) is None


def test_a_plan_writes_nothing_and_a_stale_one_is_refused(tmp_path):
    file = write_files(tmp_path, FAULTY) / "data/scale.py"
    plan = fixit_pickle.plan(tmp_path, select="local-callable")
    assert plan.before == {"data/scale.py": file.read_bytes()}
    file.write_text("edited = True\n")
    with pytest.raises(fixit_pickle.Refusal):
        fixit_pickle.apply(plan)
    assert file.read_text() == "edited = True\n"


def test_apply_in_place_can_be_undone(tmp_path):
    file = make_repo(tmp_path, FAULTY) / "data/scale.py"
    plan = fixit_pickle.plan(tmp_path)
    assert fixit_pickle.apply(plan, commit=False).branch is None
    assert file.read_bytes() == plan.after["data/scale.py"]
    assert tool("undo", tmp_path).returncode == 0
    assert file.read_text() == FAULTY["data/scale.py"]


def test_every_public_name_is_in_the_manual():
    assert fixit_pickle.__all__ == api.__all__
    for module, page in ((api, "api.md"), (plugin, "adding-a-rule.md")):
        text = (DOCS / page).read_text("utf-8")
        assert [name for name in module.__all__ if name not in text] == []
    assert not hasattr(fixit_pickle, "make_plan")


def test_importing_the_package_imports_nothing_else():
    code = "import sys; had = {*sys.modules}; import fixit_pickle; print({*sys.modules} - had)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{'fixit_pickle'}\n"
