"""A commit holds what `git add` would have stored."""

import shutil

import pytest

from support.commands import git
from support.samples import DATASET, assert_refused, is_rewritten, state_of, succeeds
from support.trees import write_files

pytestmark = pytest.mark.skipif(not shutil.which("sed"), reason="the filters use sed")

SOURCE = DATASET + 'KEY = "local-secret"\n'
STRIP = {
    "filter.key.clean": "sed s/local-secret/PLACEHOLDER/",
    "filter.key.smudge": "sed s/PLACEHOLDER/local-secret/",
}


def committed(root, source, attributes, settings, **files):
    write_files(root, {"lib/data.py": source, ".gitattributes": attributes, **files})
    git(root, "init", "-q", "-b", "main")
    for key, value in settings.items():
        git(root, "config", key, value)
    git(root, "add", "-A")
    git(root, "commit", "-m", "Original")
    return root


def assert_as_git_add_stores(repo):
    before = state_of(repo)
    succeeds("apply", repo)
    assert is_rewritten(repo / "lib/data.py")
    ours = git(repo, "rev-parse", "HEAD^{tree}")
    copy = shutil.copytree(repo, repo.with_name("copy"))
    git(copy, "read-tree", "main")
    git(copy, "add", "-A")
    assert git(copy, "write-tree") == ours
    assert git(repo, "status", "--porcelain") == ""
    history = git(repo, "log", "-p", "--all")
    succeeds("undo", repo)
    assert state_of(repo) == before
    return history


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("attributes", ["", "text", "text=auto", "text eol=crlf"])
def test_clean_filter_with_any_line_ends(tmp_path, end, attributes):
    source = SOURCE.replace("\n", end).encode()
    repo = committed(tmp_path / "repo", source, f"*.py filter=key {attributes}\n", STRIP)
    assert "local-secret" not in assert_as_git_add_stores(repo)


@pytest.mark.parametrize("attribute", ["text", "text=auto"])
def test_crlf_committed_before_the_attribute(tmp_path, attribute):
    repo = committed(tmp_path / "repo", SOURCE.replace("\n", "\r\n").encode(), "", {})
    write_files(repo, {".git/info/attributes": f"*.py {attribute}\n"})
    succeeds("apply", repo)
    ours = git(repo, "rev-parse", "HEAD^{tree}")
    git(repo, "read-tree", "main")
    git(repo, "add", "-A")
    assert git(repo, "write-tree") == ours


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_working_tree_encoding(tmp_path, end):
    source = f"# coding: latin-1\n# café\n{DATASET}".replace("\n", end).encode("latin-1")
    repo = committed(tmp_path / "repo", source, "*.py working-tree-encoding=ISO-8859-1\n", {})
    assert_as_git_add_stores(repo)


def test_filter_that_names_its_script_by_a_relative_path(tmp_path):
    script = {"strip.sed": "s/local-[a-z]*/PLACEHOLDER/\n"}
    settings = {"filter.key.clean": "sed -f strip.sed"}
    repo = committed(tmp_path / "repo", SOURCE, "*.py filter=key\n", settings, **script)
    assert "local-secret" not in assert_as_git_add_stores(repo)


def test_message_quotes_nothing_that_a_filter_strips(tmp_path):
    source = DATASET.replace("transform", "hidden")
    settings = {"filter.key.clean": "sed s/hidden/shown/g"}
    repo = committed(tmp_path / "repo", source, "*.py filter=key\n", settings)
    assert "hidden" not in assert_as_git_add_stores(repo)


def test_filter_that_a_rewrite_would_get_past_is_refused(tmp_path):
    source = 'import multiprocessing\n\nKEY = "local-secret"\n'
    source = f"{source}with multiprocessing.Pool(2) as pool:\n    pool.map(print, [KEY])\n"
    source += 'TOKEN = pool.apply(str, ["private-word"])\n'
    settings = {"filter.key.clean": "sed '/^TOKEN/d'"}
    committed(tmp_path, source, "*.py filter=key\n", settings)
    assert_refused(tmp_path, "apply", tmp_path, saying=["let text through", "--no-commit"])


def test_required_filter_that_fails_is_refused(tmp_path):
    committed(tmp_path, SOURCE, "*.py filter=key\n", STRIP)
    git(tmp_path, "config", "filter.key.clean", "false")
    git(tmp_path, "config", "filter.key.required", "true")
    assert_refused(tmp_path, "apply", tmp_path, saying=["filter", "failed"])


def test_undo_keeps_an_edit_that_a_filter_hides_from_git(tmp_path):
    settings = {"filter.key.clean": "sed '/^TOKEN/d'"}
    file = committed(tmp_path, SOURCE, "*.py filter=key\n", settings) / "lib/data.py"
    succeeds("apply", tmp_path)
    file.write_text(file.read_text() + 'TOKEN = "mine"\n')
    assert_refused(tmp_path, "undo", tmp_path, saying=["lib/data.py"])
