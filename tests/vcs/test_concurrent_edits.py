"""An edit saved at any moment of `apply`, `undo` or a rollback survives."""

import functools
import itertools
import shutil
import sys

import pytest

from fixit_pickle.errors import HalfWay, Refusal
from fixit_pickle.vcs import swap
from support.commands import make_repo
from support.interruptions import run_disturbed
from support.samples import PROJECT, append, assert_refused, files_of, state_of
from support.trees import write_files

MINE = "# mine\n"


def save_in_place(file, event=None, args=None):
    append(file, MINE)


def save_by_renaming(file, event=None, args=None):
    file.with_suffix(".new").write_text(MINE)
    file.with_suffix(".new").replace(file)


@pytest.mark.parametrize("command", ["apply", "undo"])
@pytest.mark.parametrize(
    ("make", "save", "every"), [(write_files, save_by_renaming, 1), (make_repo, save_in_place, 2)]
)
def test_edit_before_any_act_stays_in_its_file(tmp_path, command, make, save, every):
    start = make(tmp_path / "start", PROJECT)
    if command == "undo":
        run_disturbed(start, "apply")
    for at in itertools.count(0, every):
        root = shutil.copytree(start, tmp_path / f"copy{at}")
        file = root / "lib/extra.py"
        outcome = run_disturbed(root, command, disturb=functools.partial(save, file), at=at)
        if not outcome.was_disturbed:
            assert at > 8
            return
        assert file.read_text().endswith(MINE)
        if outcome.code == 2:
            assert "lib/extra.py" in outcome.printed
            shutil.copy(start / "lib/extra.py", file)
            assert state_of(root) == state_of(start)
        else:
            assert outcome.code == 0


@pytest.mark.parametrize("can_exchange", [True, False])
@pytest.mark.parametrize("save", [save_in_place, save_by_renaming])
@pytest.mark.parametrize("moment", ["swap", "block", "swap back"])
def test_edit_around_a_rollback(tmp_path, monkeypatch, can_exchange, save, moment):
    file = write_files(tmp_path, {"a.py": "old\n"}) / "a.py"
    moments, exchanged = iter(["swap", "swap back"]), swap._exchanged

    def exchange_after_saving(one, other):
        if next(moments, None) == moment:
            save(file)
        return can_exchange and exchanged(one, other)

    monkeypatch.setattr(swap, "_exchanged", exchange_after_saving)
    with (
        pytest.raises(HalfWay if moment == "block" else Refusal),
        swap.replacing(tmp_path, {"a.py": b"old\n"}, {"a.py": b"new\n"}),
    ):
        if moment == "block":
            save(file)
        raise Refusal("git failed")
    kept = "a.py.edited-1" if moment == "swap back" else "a.py"
    assert files_of(tmp_path).keys() == {"a.py", kept}
    assert (tmp_path / kept).read_text().endswith(MINE)


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows cannot rename an open file")
def test_a_file_that_is_held_open_is_refused(tmp_path):
    with (write_files(tmp_path, PROJECT) / "lib/extra.py").open("a"):
        assert_refused(tmp_path, "apply", tmp_path, saying=["extra.py", "run this again"])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot rename an open file")
def test_write_through_a_handle_that_was_open_before(tmp_path, caplog):
    file = write_files(tmp_path, {"a.py": "old\n"}) / "a.py"
    with file.open("a") as editor, swap.replacing(tmp_path, {"a.py": b"old\n"}, {"a.py": b"new\n"}):
        print(MINE, end="", file=editor, flush=True)
    assert (tmp_path / "a.py.edited-1").read_text() == f"old\n{MINE}"
    assert "a.py.edited-1" in caplog.text


def test_file_that_a_kill_left_aside_is_put_back(tmp_path):
    before = state_of(write_files(tmp_path, PROJECT))
    run_disturbed(tmp_path, "apply")
    (tmp_path / "data.py").rename(swap._beside(tmp_path / "data.py", swap._ASIDE))
    assert run_disturbed(tmp_path, "undo").code == 0
    assert state_of(tmp_path) == before
