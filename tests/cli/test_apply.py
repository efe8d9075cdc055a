"""What `apply` asks and says, which paths it takes, and that it runs nothing of the repository."""

import os
import subprocess
import sys

import pytest

from support.commands import COMMAND, GIT_ENV, git, make_repo, tool
from support.samples import (
    DATASET,
    PROJECT,
    assert_refused,
    files_of,
    is_rewritten,
    state_of,
    succeeds,
)
from support.trees import write_files

THREE = {f"{name}.py": DATASET.replace("Numbers", name.upper()) for name in "abc"}
# Only train.py shows that the lambda of lib/model.py goes to workers.
LINKED = {
    "lib/model.py": "class Job:\n    def __init__(self):\n        self.step = lambda x: x\n",
    "train.py": """
        from multiprocessing import Process

        from lib.model import Job

        if __name__ == "__main__":
            Process(target=print, args=(Job(),)).start()
    """,
    "data.py": DATASET,
}


def rewritten(root):
    return "".join(name[0] for name in THREE if is_rewritten(root / name))


@pytest.mark.parametrize(
    ("answers", "taken"),
    [("y\nn\nYes\n", "ac"), ("n\na\n", "bc"), ("y\nq\n", "a"), ("what\n\nq\n", "")],
)
def test_interactive(tmp_path, answers, taken):
    done = tool("apply", make_repo(tmp_path, THREE), "--interactive", input=answers)
    assert (done.returncode, rewritten(tmp_path)) == (1, taken)
    assert git(tmp_path, "rev-list", "--count", "main..") == str(len(taken))
    assert "-        self.transform = lambda x: x * 2" in done.stderr and "a.py:6" in done.stderr
    assert done.stderr.count("Take this rewrite?") == answers.count("\n")
    assert done.stdout.count("you declined it") == 3 - len(taken)


def test_interactive_changes_nothing_if_the_input_ends(tmp_path):
    make_repo(tmp_path, THREE)
    assert_refused(tmp_path, "apply", tmp_path, "-i", input="y\n", saying=["input ended"])


def test_interactive_refuses_before_it_asks(tmp_path):
    git(make_repo(tmp_path, THREE), "branch", "mine")
    done = tool("apply", tmp_path, "-i", "--branch", "mine", input="a\n")
    assert done.returncode == 2 and "Take this" not in done.stderr


def test_dry_run_prints_only_the_patch_and_writes_nothing(tmp_path):
    before = state_of(make_repo(tmp_path, THREE))
    done = tool("apply", tmp_path, "--dry-run")
    assert done.returncode == 1 and done.stdout == tool("diff", tmp_path).stdout
    assert done.stdout.startswith("diff --git a/a.py b/a.py\n")
    chosen = tool("apply", tmp_path, "--dry-run", "-i", "--quiet", input="n\ny\nn\n")
    assert chosen.stdout.startswith("diff --git a/b.py") and chosen.stdout in done.stdout
    assert state_of(tmp_path) == before


@pytest.mark.parametrize(("path", "flags"), [("lib/model.py", ()), ("lib", ("--no-commit",))])
def test_part_of_a_project_is_analysed_with_the_rest_and_rewritten_alone(tmp_path, path, flags):
    before = state_of(make_repo(tmp_path, LINKED))
    assert f"fixit-pickle undo {path}" in succeeds("apply", path, *flags, cwd=tmp_path).stdout
    assert git(tmp_path, "diff", "--name-only", "main") == "lib/model.py"
    assert_refused(tmp_path, "undo", tmp_path / "data.py", saying=["nothing to undo"])
    succeeds("undo", tmp_path / path)
    assert state_of(tmp_path) == before


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("missing", "does not exist"),
        ("notes.txt", "not a folder, a Python file or a notebook"),
        ("ignored.py", "ignored by git"),
    ],
)
def test_path_that_cannot_be_rewritten(tmp_path, path, words):
    make_repo(tmp_path, PROJECT | {"ignored.py": DATASET, ".gitignore": "ign*"})
    assert_refused(tmp_path, "apply", tmp_path / path, saying=[words])


def test_summary_names_what_is_left_and_why(tmp_path):
    rebound = """
        from multiprocessing import Pool

        def main():
            total = 0
            def add(x):
                nonlocal total
                total += x
            Pool().map(add, [1])
            print(total)
    """
    done = tool("apply", write_files(tmp_path, PROJECT | {"left.py": rebound, "old.py": "print 1"}))
    assert done.returncode == 1
    for words in (
        "Rewrote 2 findings",
        "Left for you",
        "left.py:",
        "total",
        "Not analysed: 1 file",
    ):
        assert words in done.stdout


def test_output_survives_a_cp1252_console(tmp_path):
    files = {"数据.py": DATASET.replace("x * 2", "'中文'"), "旧.py": "print 1"}
    root = make_repo(tmp_path / "项目", files)
    env = {"PYTHONIOENCODING": "cp1252"}
    assert "中文" in tool("diff", root, env=env).stdout
    succeeds("apply", root, "-i", input="y\n", env=env)
    assert is_rewritten(root / "数据.py")
    succeeds("undo", root, env=env)


@pytest.mark.parametrize(
    ("command", "path"),
    [([COMMAND], ""), ([COMMAND], "."), ([sys.executable, "-m", "fixit_pickle"], "")],
    ids=["command", "PYTHONPATH", "module"],
)
def test_modules_of_the_repository_are_never_run(tmp_path, command, path):
    names = "git typer click codemods fixit_pickle_codemods filelock ast json typing tempfile"
    # Python itself imports a sitecustomize on PYTHONPATH, before any program starts.
    names = [*names.split(), *["sitecustomize"] * (not path)]
    traps = {f"{name}.py": f"open('{name} ran', 'w')\n" for name in names}
    before = files_of(make_repo(tmp_path, PROJECT | traps))
    env = {**os.environ, **GIT_ENV, "PYTHONPATH": path}
    subprocess.run([*command, "apply"], cwd=tmp_path, env=env, capture_output=True, check=True)
    assert files_of(tmp_path).keys() == before.keys() and is_rewritten(tmp_path / "data.py")


def test_needs_neither_fork_nor_posix_calls(tmp_path):
    as_on_windows = """
        import multiprocessing, os
        multiprocessing.set_start_method("spawn")
        for name in "fork killpg setsid getuid getgid symlink link mkfifo fchmod".split():
            vars(os).pop(name, None)
    """
    hook = write_files(tmp_path / "hook", {"sitecustomize.py": as_on_windows})
    root = make_repo(tmp_path / "repo", PROJECT)
    before = state_of(root)
    for flags in ((), ("--no-commit",)):
        succeeds("apply", root, *flags, env={"PYTHONPATH": str(hook)})
        succeeds("undo", root, env={"PYTHONPATH": str(hook)})
    assert state_of(root) == before
