"""`check --quick` reads the files that imports link to the named ones, while they are few."""

import pytest

from fixit_pickle.engine.targets import check_paths
from fixit_pickle.errors import Refusal
from fixit_pickle.source import nearby
from support.trees import write_files

FILES = {
    ".git/HEAD": "",
    "pkg/__init__.py": "",
    "pkg/steps.py": "def scale():\n    return lambda x: 2 * x\n",
    "pkg/build.py": "from .steps import (\n    scale,\n)\n\nSTEP = scale()\n",
    "train.py": (
        "from pkg import build\nfrom torch.utils.data import DataLoader\n\n\n"
        "def main(workers):\n    DataLoader([1], collate_fn=build.STEP, num_workers=workers)\n"
    ),
    "unrelated.py": "x = 1\n" * 200,
}


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setattr(nearby, "_NEARBY_BYTES", 500)
    return write_files(tmp_path, FILES)


def test_a_fault_is_found_through_the_importers_of_importers(repo):
    report = check_paths([repo / "pkg/steps.py"], [], [], is_quick=True)
    assert [(each.rule, each.place.line) for each in report.findings] == [("local-callable", 2)]


@pytest.mark.parametrize(
    ("room", "read"),
    [
        (10, {"pkg/steps.py"}),
        (60, {"pkg/steps.py", "pkg/build.py"}),
        (500, {"pkg/steps.py", "pkg/build.py", "pkg/__init__.py", "train.py"}),
        (5000, {"pkg/steps.py", "pkg/build.py", "pkg/__init__.py", "train.py", "unrelated.py"}),
    ],
)
def test_the_nearest_files_are_read_first(repo, monkeypatch, room, read):
    monkeypatch.setattr(nearby, "_NEARBY_BYTES", room)
    paths = [path for path in FILES if path.endswith(".py")]
    assert set(nearby.nearest(repo, paths, {"pkg/steps.py"})) == read


def test_a_folder_is_refused(repo):
    with pytest.raises(Refusal, match="takes files"):
        check_paths([repo], [], [], is_quick=True)
