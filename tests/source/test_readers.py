"""Code that is never edited or reported is still read, or else listed as unread."""

import json
import sys

import pytest

from fixit_pickle.source import limits
from fixit_pickle.source.notebook import CELL_END, read_file
from fixit_pickle.source.settings import Settings, load_settings
from fixit_pickle.source.tree import read_tree
from support.commands import git, make_repo
from support.trees import write_files

CODE = "import a\n"
OLD = "import a\nprint 'a'\n"
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="needs links")


def read(root):
    """The tree, what each reader is, and the text of each unread path."""
    tree = read_tree(root, load_settings(root))
    paths = [file.path for file in tree.files + tree.readers]
    assert len(paths) == len(set(paths))
    assert not any(file.read_only for file in tree.files)
    readers = {file.path: file.read_only for file in tree.readers}
    return tree, readers, {each.path: each.text for each in tree.unread}


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


@pytest.mark.parametrize("has_git", [True, False])
def test_excluded_and_ignored(tmp_path, has_git):
    files = {
        "pyproject.toml": '[tool.fixit-pickle]\nexclude = ["vendor/", "old.py"]',
        ".gitignore": "local/\nbuild/\ndist/\nv/\nwandb/\n",
        "old.py": OLD,
        "local/tool": "#!/usr/bin/python\n",
        "v/pyvenv.cfg": "",
    }
    unvisited = ["build/lib/a.py", "v/a.py", "wandb/run/a.py", "local/site-packages/a.py"]
    files |= dict.fromkeys(["a.py", "vendor/x/b.py", "dist/__init__.py", *unvisited], CODE)
    tree, readers, unread = read((make_repo if has_git else write_files)(tmp_path, files))
    assert [file.path for file in tree.files] == ["a.py"] and not tree.skipped
    assert readers == {
        "vendor/x/b.py": "excluded by the settings",
        "local/tool": "ignored by git",
        "dist/__init__.py": "ignored by git",
    }
    assert unread == {"old.py": OLD}


def test_own_code_that_is_not_parsed_keeps_its_text(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SOURCE_BYTES", 50)
    monkeypatch.setattr(limits, "MAX_UNREAD_BYTES", 500)
    files = {"big.py": CODE * 10, "huge.py": CODE * 100, "n.ipynb": notebook(CODE, OLD)}
    tree, _, unread = read(write_files(tmp_path, files))
    assert unread == {"big.py": CODE * 10, "huge.py": None, "n.ipynb": OLD}
    assert sorted(tree.unread) == tree.skipped


def test_nested_projects_and_submodules(tmp_path):
    files = {
        ".gitmodules": "[submodule 'a']\n\tpath = inner\n[submodule 'b']\n\tpath = absent\n",
        "two/pyproject.toml": '[tool.fixit-pickle]\nignore = ["main-guard"]',
        "two/b.py": CODE,
    }
    make_repo(tmp_path, files)
    make_repo(tmp_path / "inner", {"a.py": CODE})
    (tmp_path / "absent").mkdir()
    tree, readers, unread = read(tmp_path)
    assert readers.keys() == {"inner/a.py", "two/b.py"} and unread == {"absent": None}
    assert [each.path for each in tree.skipped] == ["inner", "two"]


def test_sparse_checkout(tmp_path):
    data = b"# \xca\xfd\r\nimport a\r\n"
    files = {"in/a.py": CODE, "out/b.py": data, "out/e.py": "", "out/old.py": OLD}
    make_repo(tmp_path, files | {"out/x.sh": "python -c 'import a'"})
    git(tmp_path, "sparse-checkout", "set", "in")
    tree, readers, unread = read(tmp_path)
    assert readers.keys() == {"out/b.py", "out/e.py", "out/x.sh"}
    assert tree.readers[0].data == data and unread == {"out/old.py": OLD} and not tree.skipped


def test_partial_clone_fetches_nothing(tmp_path):
    origin = make_repo(tmp_path / "origin", {"a.py": CODE, "out/b.py": "import b\n"})
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", "--sparse", origin.as_uri(), "clone")
    assert read(tmp_path / "clone")[1:] == ({}, {"out/b.py": None})


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ('"$PYTHON" -c "load(\'m.pt\')" && ls', "load('m.pt')"),
        ("x=$(python3.9 -u -W ignore \\\n  -c 'f(\"$a\")')", '\nf("$a")'),
        ('python -uc "f(\\"a\\", $N)"', 'f("a", input())'),
        ("python -c \"load('${DIR}/m.pt')\"", "load(f'{input()}/m.pt')"),
        ("python -c 'load(\"'$1'\")'", 'load(f"{input()}")'),
        ("ls\r\npython - a <<'END'\r\nf('$a')\r\nEND\r\nls", "\n\nf('$a')\n"),
        ("python \\\n <<-END\n\tf('$a')\n\tEND\n", "\n\nf(f'{input()}')\n"),
        ("cat <<END | python\nf()\nEND", "\nf()\n"),
        ("python <<< 'f()'", "f()"),
        ("ssh host <<END\npython -c 'f()'\nEND", "\nf()"),
        ("# python -c 'f()'\npython train.py -c a.yml\npython -m x -c a\ncat <<E\n(\nE", None),
    ],
)
def test_python_in_a_shell_script(tmp_path, script, code):
    tree, _, unread = read(write_files(tmp_path, {"run.sh": script.encode()}))
    assert [file.text for file in tree.readers] == [code] * bool(code) and not unread


@pytest.mark.parametrize(
    "script",
    ['python -c "$CODE"', "echo 'f()' | python -", "python -c 'print 1'", "python -c 'f("],
)
def test_shell_script_that_is_not_understood_is_unread(tmp_path, script):
    tree, readers, unread = read(write_files(tmp_path, {"run.sh": script}))
    assert unread == {"run.sh": script} and not readers and not tree.skipped


def test_each_snippet_has_its_own_path(tmp_path):
    files = {
        "x/run": "#!/bin/bash\npython -c a\npython -c b\ncat > made.py <<E\nc\nE\n",
        "x/real.py": CODE,
        "x/n.ipynb": notebook(
            "%%writefile new.py\nd",
            "%%writefile real.py\ne",
            "!python -c f",
            "%%bash\npython -c g",
            "%%html\n<b>",
            "%%cython\ncdef int h",
        ),
    }
    tree, readers, unread = read(write_files(tmp_path, files))
    assert sorted(file.text.strip() for file in tree.readers) == list("abcdefg")
    assert readers["x/new.py"] == "written by x/n.ipynb" and "x/made.py" in readers
    assert readers["x/run"] == "a shell script" and "cdef int h" in unread["x/n.ipynb"]


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        ("x = %time f(y)", "x = f(y)"),
        ("if a:\n    %timeit -n 10 -r3 -q f(y)", "if a:\n    f(y)"),
        ("%%timeit -n 1 x = f()\ng(x)", "x = f()\ng(x)"),
        ("%%time\nf()", "pass\nf()"),
        ("%%capture --no-stderr out\nf()", "out = get_ipython().getoutput()\nf()"),
        ("cfg.files['a'] = !ls", "cfg.files['a'] = get_ipython().getoutput()"),
        ("!cp {cfg.out} $to {1..3}", "get_ipython().getoutput(str(cfg.out), str(to))"),
        ("%run -i ../lib/train.py --fast", "from lib.train import *"),
        ("%run my-script.py", "exec(open('my-script.py').read())"),
        ("x = (a\n% time)", "x = (a\n% time)"),
    ],
)
def test_magics(cell, code):
    assert read_file("n.ipynb", notebook(cell).encode()).text == f"{code}\n{CELL_END}"


@needs_links
def test_links(tmp_path):
    root = write_files(tmp_path / "p", {"shared/a.py": CODE, "b.py": CODE, "shared2/c.py": CODE})
    write_files(tmp_path, {"out.py": CODE})
    links = {"lib": "shared", "shared/b.py": "../b.py", "out.py": "../out.py", "gone.py": "none"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    tree, readers, unread = read(root)
    assert tree.links == {"lib/a.py": "shared/a.py", "lib/b.py": "b.py", "shared/b.py": "b.py"}
    assert unread == {"out.py": None, "gone.py": ""} and not readers


def test_a_data_folder_is_cut_off_and_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FOLDER_ENTRIES", 20)
    files = {f"data/{n // 10}/{n}.jpg": "" for n in range(100)}
    write_files(tmp_path, files | {".gitignore": "data/\nlocal/\n", "local/x/y/a.py": CODE})
    assert read(tmp_path)[1:] == ({"local/x/y/a.py": "ignored by git"}, {"data": None})


def test_code_past_the_limit_is_kept_as_text(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_READER_CODE", len(CODE))
    write_files(tmp_path, {".gitignore": "x/", "x/a.py": CODE, "x/b.py": CODE})
    assert read(tmp_path)[1:] == ({"x/a.py": "ignored by git"}, {"x/b.py": CODE})


def test_the_project_around_a_folder_that_is_analysed_by_itself(tmp_path):
    files = {".gitignore": "mine/", "x/mine/a.py": CODE, "unrelated.py": CODE}
    files |= {"x/b.py": "from mine import a\n", "serve/c.py": "import x.mine.a\n"}
    tree, readers, _ = read(make_repo(tmp_path, files) / "x/mine")
    assert readers == dict.fromkeys(["../b.py", "../../serve/c.py"], "outside the analysed folder")
    assert tree.links == {"../mine/a.py": "a.py", "../../x/mine/a.py": "a.py"}


def test_the_folders_of_a_home_are_not_visited(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    write_files(tmp_path, {"a.py": CODE, "other/b.py": CODE})
    tree = read_tree(tmp_path, Settings(exclude=("/*/",)))
    assert not tree.readers and not tree.unread
