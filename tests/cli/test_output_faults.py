"""Output that cannot be written, and arguments that must not reach it as they are."""

import os
import re
import subprocess
import sys

import pytest

from support.commands import COMMAND, GIT_ENV, git, make_repo, tool
from support.samples import DATASET, PROJECT, is_rewritten, state_of

NAMES = ["red\x1b[35m", "two\n::error::x", "::error::x", "a ##[error]x", "back\rx"]
TRAIN = """\
import multiprocessing

if __name__ == "__main__":
    multiprocessing.Pool(1).map(lambda x: x, [1])
"""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("streams", [["stdout"], ["stdout", "stderr"]])
def test_summary_that_cannot_be_written_is_not_exit_2(tmp_path, streams):
    before = state_of(make_repo(tmp_path, PROJECT))
    for command in ("apply", "undo"):
        with open("/dev/full", "w") as full:
            targets = {"stderr": subprocess.PIPE} | dict.fromkeys(streams, full)
            done = subprocess.run([COMMAND, command, tmp_path], env=os.environ | GIT_ENV, **targets)
        assert done.returncode == 0
        assert done.stderr is None or b"summary could not be written" in done.stderr
        assert is_rewritten(tmp_path / "data.py") == (command == "apply")
    assert state_of(tmp_path) == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_verdict_that_cannot_be_written_is_not_exit_2(tmp_path):
    command = [COMMAND, "verify", "--", sys.executable, "-c", ""]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"the command was run" in done.stderr


@pytest.mark.parametrize(
    "words", [["check"], ["apply"], ["diff", "."], ["verify", "--", sys.executable, "-c", ""]]
)
def test_secrets_of_a_url_on_the_command_line_are_not_repeated(tmp_path, words):
    done = tool(*words, "https://me:hunter2@git.example/lab/a?token=hunter3", cwd=tmp_path)
    assert "https://git.example/lab/a" in done.stderr
    assert "hunter" not in done.stdout + done.stderr


def assert_only_text(printed):
    assert "error" in printed
    assert not re.search(r"[\x1b\r]|^\s*::error::|##\[", printed, re.MULTILINE), printed


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows none of these names")
def test_file_names_stay_text(tmp_path):
    files = {f"{name}.py": DATASET.replace("Numbers", f"Set{n}") for n, name in enumerate(NAMES)}
    files |= {f"{name}-old.py": "print 1" for name in NAMES}
    script = f"{''.join(NAMES)}.py"
    root = make_repo(tmp_path / "".join(NAMES), files | {script: TRAIN})
    traceback = "AttributeError: Can't pickle local object 'Set1.__init__.<locals>.<lambda>'"
    for words, typed in [
        *((["check", "--format", each], "") for each in ("text", "json", "sarif", "github")),
        (["explain", "-", "--repo", root], traceback),
        (["explain", "-", "--repo", root], traceback.replace("Set1", "Absent")),
        (["verify", "--", "sh", "-c", '"$0" "$1" 2>/dev/null', sys.executable, script], ""),
        (["bulk", root, "--workdir", f"{root}-work"], ""),
        (["diff"], ""),
        (["diff", *NAMES], ""),
        (["diff", f"--{NAMES[1]}"], ""),
        (["undo", root], ""),
        (["apply", root, "--no-commit"], ""),
        (["undo", root], ""),
        (["apply", root, "-i"], "y\na\n"),
        (["undo", root], ""),
    ]:
        # Without colour, the escape codes of a name would be stripped as well.
        done = tool(*words, cwd=root, input=typed, env={"FORCE_COLOR": "1", "NO_COLOR": None})
        printed = done.stderr if words[0] == "diff" else f"{done.stdout}\n{done.stderr}"
        assert "red\x1b[35m" not in printed, words
        assert_only_text(re.sub(r"\x1b\[[\d;]*m", "", printed))
    tool("apply", root)
    assert_only_text(git(root, "log", "--format=%B"))
