"""Which project is analysed for the paths given to `check`, and what is reported of it."""

import pytest

import fixit_pickle
from support import toy_rules
from support.trees import write_files

FILES = {"train.py": "quiet\nbad\n", "data/a.py": "tied\n", "data/b.py": "bad\n", "old.py": "(\n"}


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    toy_rules.install(monkeypatch)


@pytest.fixture
def repo(tmp_path):
    return write_files(tmp_path / "repo", {**FILES, ".git/HEAD": ""})


def seen(*paths):
    report = fixit_pickle.check(*paths)
    return [[place.path for place in (f.place, *f.evidence)] for f in report.findings]


def test_a_file_is_judged_with_the_whole_project(repo):
    assert seen(repo / "data/a.py") == [["data/a.py", "train.py"]]
    assert fixit_pickle.check(repo / "data/a.py").skipped == ()


def test_paths_are_relative_to_a_named_folder(repo):
    assert seen(repo / "data") == [["a.py", "../train.py"], ["b.py"]]


def test_overlapping_paths_report_once(repo, monkeypatch):
    monkeypatch.chdir(repo / "data")
    assert seen(".", "b.py", "../data/b.py") == [["data/a.py", "train.py"], ["data/b.py"]]


def test_a_folder_is_not_a_prefix(repo):
    write_files(repo, {"data2/c.py": "bad\n"})
    assert [paths[0] for paths in seen(repo / "data")] == ["a.py", "b.py"]


def test_several_projects_keep_their_own_settings(repo, tmp_path):
    settings = '[tool.fixit-pickle]\nignore = ["toy"]'
    write_files(tmp_path, {"muted/x.py": "bad\n", "muted/pyproject.toml": settings})
    write_files(tmp_path, {"plain/x.py": "tied\n"})
    paths = (repo / "train.py", tmp_path / "muted", tmp_path / "plain")
    assert seen(*paths) == [["plain/x.py"], ["repo/train.py"]]


@pytest.mark.parametrize("marker", ["requirements.txt", "setup.py", "data/__init__.py"])
def test_a_project_without_git(tmp_path, marker):
    write_files(tmp_path, {**FILES, marker: ""})
    assert seen(tmp_path / "data/a.py") == [["data/a.py", "train.py"]]


@pytest.mark.parametrize("use", ["from data.a import x", "sys.path.append('./data')"])
def test_a_script_that_uses_the_folder_is_the_last_sign(tmp_path, monkeypatch, use):
    monkeypatch.chdir(write_files(tmp_path, FILES))
    assert seen("data/a.py") == [["a.py"]]
    write_files(tmp_path, {"run.py": use})
    assert seen("data/a.py") == [["data/a.py", "train.py"]]


def test_a_home_under_git_is_no_project(repo, monkeypatch):
    monkeypatch.setenv("HOME", str(repo))
    monkeypatch.setenv("USERPROFILE", str(repo))
    assert seen(repo / "data/a.py") == [["a.py"]]
    write_files(repo, {"loose.py": "tied\n", "data/c.py": "quiet\n"})
    assert seen(repo / "loose.py") == [["loose.py", "train.py"]]


@pytest.mark.parametrize(
    "leaving_out",
    [{".gitignore": "data/"}, {"pyproject.toml": '[tool.fixit-pickle]\nexclude = ["/data"]'}],
)
def test_what_the_project_leaves_out(repo, leaving_out):
    write_files(repo, leaving_out)
    assert seen(repo) == [["train.py"]]
    assert [each[0] for each in seen(repo / "data")] == ["a.py", "b.py"]
    report = fixit_pickle.check(repo / "data/b.py")
    assert report.findings == ()
    assert [each.path for each in report.skipped] == ["data/b.py"]


def test_named_files_that_cannot_be_analysed(repo):
    write_files(repo, {"notes.txt": ""})
    report = fixit_pickle.check(repo / "old.py", repo / "notes.txt")
    assert [each.path for each in report.skipped] == ["old.py", "notes.txt"]
    with pytest.raises(fixit_pickle.Refusal, match="not a folder, a Python file or a notebook"):
        fixit_pickle.check(repo / "notes.txt")
