"""The rules under libcst's own tool."""

import subprocess
import sys

from support.small_net import repo
from support.trees import as_files, rewrite, write_files

FILES = repo(train="torch.save(Net(len(sys.argv)), 'm.pt')", use="torch.load('m.pt').eval()")


def codemod(root, files, *arguments):
    write_files(root, files)
    command = "fixit_pickle_codemods.commands.StateDict"
    tool = [sys.executable, "-m", "libcst.tool", "codemod", "--no-format", "-x", command]
    done = subprocess.run([*tool, *arguments], cwd=root, capture_output=True, text=True)
    return done, {path.name: path.read_text() for path in root.glob("*.py")}


def test_a_fix_across_files_is_what_apply_gives(tmp_path):
    assert codemod(tmp_path, FILES, ".")[1] == rewrite(FILES, "state-dict")


def test_a_fix_is_made_whole_or_not_at_all(tmp_path):
    done, after = codemod(tmp_path, FILES, "train.py")
    assert after == as_files(FILES) and "must also edit use.py" in done.stderr
    marked = FILES | {"use.py": "# @" + "generated\n" + FILES["use.py"]}
    assert codemod(tmp_path, marked, ".")[1] == as_files(marked)


def test_a_diff_writes_nothing(tmp_path):
    done, after = codemod(tmp_path, FILES, ".", "--unified-diff")
    assert after == as_files(FILES)
    assert "to_state" in done.stdout and "adds checkpoint_state.py" in done.stderr
