import json
import tarfile
from pathlib import Path

import pytest

from fixit_pickle.bulk.workdir import Workdir
from fixit_pickle.errors import Refusal
from support.commands import git, make_repo
from support.lab import BRANCH, OLD

FIXTURES = Path(__file__).with_name("fixtures")


def test_resumes_from_a_version_1_folder_and_the_branch_that_it_pushed(lab, monkeypatch):
    with tarfile.open(FIXTURES / "work-v1.tar.gz") as archive:
        archive.extractall(lab.root, filter="data")
    (lab.root / "gitconfig").write_text(
        f'[url "{lab.root}/remotes/"]\ninsteadOf = https://git.example/\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(lab.root / "gitconfig"))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    url, bare = "https://git.example/lab/a.git", lab.root / "remotes/lab/a.git"
    (clone,) = (lab.work / "clones").iterdir()
    assert Workdir(lab.work).writes() == [1699999999.5]

    entry = lab.run(url, push=True)["a"]
    assert (entry["push"], lab.work / entry["clone"]) == ("unchanged", clone)
    git(make_repo(lab.root / "new", {"new.py": OLD}), "push", "-q", "-f", bare, "main")
    assert lab.run(url, push=True)["a"]["push"] == "updated"
    assert git(bare, "show", f"{BRANCH}:new.py") == "x = None"


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("fixit-pickle-work.json", json.dumps({"version": 2}), "of version 2"),
        ("fixit-pickle-work.json", "{", "cannot be read"),
        ("scratch", "my notes", "not a work folder"),
    ],
)
def test_leaves_a_folder_that_is_not_its_own(tmp_path, name, text, said):
    (tmp_path / name).write_text(text)
    with pytest.raises(Refusal, match=said), Workdir(tmp_path).opened():
        pass
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, text)]


def test_one_run_at_a_time(tmp_path):
    workdir = Workdir(tmp_path / "work")
    with workdir.opened():
        with pytest.raises(Refusal, match="another run"), workdir.opened():
            pass
        assert workdir.scratch.is_dir()
    with workdir.opened():
        assert workdir.writes() == []
