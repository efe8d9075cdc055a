"""Which files are read, and which are passed over."""

import os
import sys

import pytest

from support.commands import git, make_repo
from support.samples import DATASET, assert_refused, checked, files_of, succeeds
from support.trees import rewrite, write_files


def faulty(*paths):
    return dict.fromkeys(paths, DATASET)


@pytest.mark.parametrize("has_git", [True, False])
def test_gitignore(tmp_path, has_git):
    kept = {"a.py", "gen_keep.py", "sub/top.py", "sub/gen_here.py", "local.py"}
    ignored = {"build/a.py", "sub/build/a.py", "gen_a.py", "top.py", "sub/local.py"}
    patterns = {
        ".gitignore": b"build/\r\ngen_*.py\r\n!gen_keep.py\r\n/top.py\r\n!\n[z-a]\nx\\",
        "sub/.gitignore": "local.py\n!gen_here.py\n",
    }
    (make_repo if has_git else write_files)(tmp_path, faulty(*kept, *ignored) | patterns)
    assert checked(tmp_path) == (kept, {})


def test_file_that_is_tracked_in_spite_of_gitignore_is_read(tmp_path):
    make_repo(tmp_path, faulty("data/sets.py"))
    write_files(tmp_path, faulty("data/cache.py", "mine.py") | {".gitignore": "data/\n"})
    write_files(tmp_path, {".git/info/exclude": "mine.py\n"})
    assert checked(tmp_path) == ({"data/sets.py"}, {})


def test_ignored_code_of_a_download_is_named_if_it_is_imported(tmp_path):
    others = {".gitignore": "data/\nold/\n", "train.py": "from data.sets import Numbers\n"}
    found, skipped = checked(write_files(tmp_path, faulty("data/sets.py", "old/a.py") | others))
    assert not found and list(skipped) == ["data"] and "train.py imports it" in skipped["data"]


def test_exclude_setting(tmp_path):
    settings = '[tool.fixit-pickle]\nexclude = ["third_party/", "*_pb2.py", "!keep_pb2.py"]\n'
    paths = ["a.py", "x/third_party/a.py", "x/a_pb2.py", "x/keep_pb2.py"]
    make_repo(tmp_path, faulty(*paths) | {"pyproject.toml": settings})
    assert checked(tmp_path) == ({"a.py", "x/keep_pb2.py"}, {})


def test_settings_further_down_are_never_passed_over(tmp_path):
    files = {
        "one/pyproject.toml": '[tool.fixit-pickle]\nexclude = ["/vendor"]',
        "two/pyproject.toml": '[tool.fixit-pickle]\nignore = ["local-callable"]',
        "template/pyproject.toml": "name = {{ name }}",
    }
    paths = ["one/a.py", "one/vendor/a.py", "two/a.py", "template/a.py", "vendor/a.py"]
    found, skipped = checked(write_files(tmp_path, faulty(*paths) | files))
    assert found == {"one/a.py", "template/a.py", "vendor/a.py"}
    assert list(skipped) == ["two"] and "settings of its own" in skipped["two"]
    write_files(tmp_path, {"one/pyproject.toml": '[tools.fixit-pickle]\nexclude = ["/vendor"]'})
    assert_refused(tmp_path, "apply", tmp_path, saying=["rename [tools.fixit-pickle]"])


@pytest.mark.parametrize("text", ["a\n" * 10_001, "a" * 1_000_001], ids=["lines", "bytes"])
def test_a_gitignore_past_the_limits_is_named(tmp_path, text):
    found, skipped = checked(write_files(tmp_path, faulty("a.py") | {".gitignore": text}))
    assert found == {"a.py"} and "over the limit" in skipped[".gitignore"]


def test_environments_are_passed_over_but_not_a_package_called_env(tmp_path):
    marks = {"v/pyvenv.cfg": "", "c/conda-meta/history": "", "pyvenv.cfg": ""}
    paths = ["v/bin/a.py", "c/lib/a.py", "lib/site-packages/a.py", "env/cartpole.py"]
    assert checked(write_files(tmp_path, faulty(*paths) | marks)) == ({"env/cartpole.py"}, {})


def test_submodule_is_named_and_left_alone(tmp_path):
    inner = make_repo(tmp_path / "inner", faulty("a.py"))
    repo = make_repo(tmp_path / "repo", faulty("a.py"))
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", inner, "vendor/inner")
    git(repo, "commit", "-m", "Submodule")
    assert "vendor/inner: a submodule" in succeeds("apply", repo).stderr
    assert git(repo, "diff", "--name-only", "main") == "a.py"
    succeeds("apply", repo / "vendor/inner")
    assert git(repo / "vendor/inner", "diff", "--name-only", "main") == "a.py"


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and pipes")
def test_links_are_never_followed(tmp_path):
    outside = write_files(tmp_path / "outside", faulty("a.py"))
    root = write_files(tmp_path / "project", faulty("pkg/a.py"))
    links = {"out": outside, "out.py": outside / "a.py", "self.py": "self.py", "gone.py": "none"}
    for name, target in (links | {"pkg/loop": "..", "alias.py": "pkg/a.py"}).items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.py")
    found, skipped = checked(root)
    assert found == {"pkg/a.py"} and skipped.keys() == {*links, "pipe.py"}
    before = files_of(outside)
    # What these hold can't be known, and may use what would change.
    for name in ("out.py", "pipe.py"):
        (root / name).unlink()
    succeeds("apply", root)
    assert files_of(outside) == before and (root / "alias.py").is_symlink()


def test_script_without_a_suffix_is_rewritten():
    files = {"train": "#!/usr/bin/env python3\nimport multiprocessing\nmultiprocessing.Pool()\n"}
    assert "__main__" in rewrite(files | {"LICENSE": "not ( python"}, "main-guard")["train"]
