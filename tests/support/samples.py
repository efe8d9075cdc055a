"""A small faulty project, and ways to see whether anything about it has changed."""

import json
import os
from pathlib import Path

from .commands import git, tool

REVIEW = "fixit-pickle/rewrites"
DATASET = """\
from torch.utils.data import Dataset


class Numbers(Dataset):
    def __init__(self):
        self.transform = lambda x: x * 2

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.transform(index)
"""
# Two commits, and a file that neither touches.
PROJECT = {
    "data.py": DATASET,
    "lib/extra.py": DATASET.replace("Numbers", "Extra"),
    "notes.txt": "notes\n",
}
FAULTY = ["data.py", "lib/extra.py"]


def is_rewritten(path):
    return b"= lambda" not in Path(path).read_bytes()


def append(path, text="# later\n"):
    with open(path, "ab") as file:
        file.write(text.encode())


def files_of(root):
    """The bytes and mode of everything but git's own files."""
    found = {}
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name != ".git"]
        for path in (Path(folder, name) for name in names):
            if path.is_file():
                found[path.relative_to(root).as_posix()] = (path.read_bytes(), path.stat().st_mode)
    return found


def state_of(root):
    """The files and, in a repository, the refs, HEAD and the index."""
    if not (root / ".git").exists():
        return files_of(root)
    head = Path(git(root, "rev-parse", "--absolute-git-dir"), "HEAD").read_text()
    return files_of(root), git(root, "for-each-ref"), head, git(root, "ls-files", "--stage", "-v")


def succeeds(*args, **options):
    done = tool(*args, **options)
    assert done.returncode == 0, done.stderr + done.stdout
    return done


def assert_refused(root, *args, saying, **options):
    """Exit 2, with the cause and the way out, and nothing changed."""
    before = state_of(root)
    done = tool(*args, **options)
    assert done.returncode == 2, done.stderr + done.stdout
    assert "internal error" not in done.stderr
    for words in saying:
        assert words in done.stderr
    assert state_of(root) == before


def checked(root, **options):
    """The paths with findings, and the reason for each skipped path."""
    done = tool("check", root, "--format", "json", **options)
    assert done.returncode in (0, 1), done.stderr
    report = json.loads(done.stdout)
    skipped = {each["path"]: each["reason"] for each in report["skipped"]}
    for path, reason in skipped.items():
        assert f"{path}: {reason}" in done.stderr
    return {finding["path"] for finding in report["findings"]}, skipped
