"""The files that were there before a `verify` are there after it."""

import contextlib
import os
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import lmdb
import psutil
import pytest

from fixit_pickle.diagnose.probe.originals import MAX_COPIED
from support.commands import COMMAND, tool
from support.diagnosis import OTHER_PYTHONS, verify_in
from support.programs import TIMEOUT_S
from support.trees import write_files

FILES = {"best.pt": "days of work", "out/log.txt": "hours of work", "out/deep/a": "a"}
PROGRAM = """
import multiprocessing as mp, os, pathlib, shutil, sys, time

def write(path, mode='w'):
    with open(path, mode) as file:
        file.write('junk')

def pause():
    write('../paused')
    while not os.path.exists('../resume'):
        time.sleep(0.05)

if __name__ == '__main__':
    pool = mp.Pool(2)
    pool.apply(int)
    {}
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs sh, links or signals")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs the modes of open files")


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path / "project", FILES)


def contents(root):
    paths = [path for path in root.rglob("*") if path.name != "train.py"]
    return {path: path.is_file() and path.read_bytes() for path in paths}


def fates(report):
    return {each["path"]: each["fate"] for each in report["files"]}


def ran(root, body, *words, **options):
    (root / "train.py").write_text(PROGRAM.format(body))
    return verify_in(root, *words, **options)


@contextlib.contextmanager
def paused(root, body):
    """The installed command, while its program is in `pause()`."""
    (root / "train.py").write_text(PROGRAM.format(body))
    command = [COMMAND, "verify", "--no-compare", "--", sys.executable, "train.py"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as process:
        try:
            while not (root.parent / "paused").exists():
                assert process.poll() is None
                time.sleep(0.05)
            yield process
        finally:
            (root.parent / "resume").touch()
            process.printed = process.communicate(timeout=TIMEOUT_S)[0]


@pytest.mark.parametrize(
    "body",
    [
        "write('best.pt')",
        "write('best.pt', 'a')",
        "write('best.pt', 'r+')",
        "pool.map(write, ['best.pt'] * 8)",
        "os.close(os.open('best.pt', os.O_WRONLY | os.O_TRUNC))",
        "os.truncate('best.pt', 1)",
        "os.remove('best.pt')",
        "os.rename('best.pt', 'old.pt')",
        "os.rename('best.pt', 'old.pt'); write('old.pt'); os.remove('old.pt')",
        "write('tmp'); os.replace('tmp', 'best.pt')",
        "shutil.copy('out/log.txt', 'best.pt')",
        "os.remove('best.pt'); os.mkdir('best.pt'); write('best.pt/a')",
        "shutil.rmtree('out')",
        "shutil.rmtree('out'); write('out')",
        "os.rename('out', 'old')",
        "os.chdir('out'); pathlib.Path('log.txt').write_text('')",
        "import h5py; h5py.File('best.pt', 'w').close()",
        "import numpy; numpy.memmap('best.pt', mode='r+')[0] = 0",
    ],
)
def test_what_the_program_changes_is_put_back(root, body):
    before, inode = contents(root), (root / "best.pt").stat().st_ino
    report = ran(root, body)
    assert report["outcome"] == "passed"
    assert contents(root) == before
    assert (root / "best.pt").stat().st_ino == inode
    assert "put-back" in fates(report).values()


@pytest.mark.parametrize("python", OTHER_PYTHONS or [sys.executable], ids=str)
def test_other_pythons_and_files_outside_the_folder(root, python):
    outside = write_files(root.parent / "elsewhere", FILES)
    before = contents(outside)
    body = "os.chdir('../elsewhere'); pathlib.Path('best.pt').write_text(''); shutil.rmtree('out')"
    assert ran(root, body, python=python)["outcome"] == "passed"
    assert contents(outside) == before


def test_a_checkpoint_after_all_three_runs(root):
    before = contents(root)
    body = "import torch; torch.save({}, 'best.pt'); pool.apply(os.getpid)"
    assert fates(ran(root, body, compare=None)) == {"best.pt": "put-back"}
    assert contents(root) == before


@posix
def test_links_stay_links(root):
    (root / "latest").symlink_to("best.pt")
    os.link(root / "out/log.txt", root / "twin")
    before = contents(root)
    ran(root, "write('latest'); os.remove('latest'); os.symlink('out', 'latest'); write('twin')")
    assert contents(root) == before
    assert os.readlink(root / "latest") == "best.pt"
    assert (root / "twin").samefile(root / "out/log.txt")


def test_databases(root):
    with contextlib.closing(sqlite3.connect(root / "runs.db")) as database:
        database.executescript("pragma journal_mode = wal; create table t (x)")
    with lmdb.open(str(root / "rows")) as env, env.begin(write=True) as txn:
        txn.put(b"a", b"1")
    before = contents(root)
    body = (
        "import lmdb, sqlite3; db = sqlite3.connect('runs.db'); db.execute('drop table t'); "
        "txn = lmdb.open('rows').begin(write=True); txn.put(b'a', b'2'); txn.commit(); "
        "pool.apply(os)"
    )
    assert fates(ran(root, body))["rows/data.mdb"] == "put-back"
    lock = {root / "rows/lock.mdb": None}
    assert contents(root) | lock == before | lock


@posix
@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("write('rows/data.mdb')", "passed"),
        ("write('rows/data.mdb', 'r+')", "unverified"),
        ("assert lmdb.open('rows').begin().get(b'a') == b'1'", "passed"),
        ("lmdb.open('rows').begin(write=True)", "unverified"),
        ("sqlite3.connect('runs.db').execute('select * from t')", "passed"),
        ("sqlite3.connect('runs.db').execute('drop table t')", "unverified"),
        ("lmdb.open('rows'); 1 / 0", "failed"),
    ],
)
def test_a_data_set_is_neither_copied_nor_changed(root, state, body, outcome):
    with contextlib.closing(sqlite3.connect(root / "runs.db")) as database:
        database.execute("create table t (x)")
    with lmdb.open(str(root / "rows")) as env, env.begin(write=True) as txn:
        txn.put(b"a", b"1")
    large = [root / "rows/data.mdb", root / "runs.db"]
    for path in large:
        os.truncate(path, MAX_COPIED + 4096)
    before = [(path.stat().st_ino, path.stat().st_mtime_ns) for path in large]
    assert ran(root, f"import lmdb, sqlite3; {body}")["outcome"] == outcome
    assert [(path.stat().st_ino, path.stat().st_mtime_ns) for path in large] == before
    assert sum(path.stat().st_size for path in state.rglob("*")) < 1 << 20


@pytest.mark.parametrize(
    ("restore", "left", "best"),
    [
        ("existing", {"whole"}, "days of work"),
        ("all", set(), "days of work"),
        ("none", {"whole", "half"}, "junk"),
    ],
)
def test_new_files_stay_unless_they_were_cut_off(root, restore, left, best):
    body = "write('whole'); write('best.pt'); half = open('half', 'w'); pool.apply(os)"
    ran(root, body, restore=restore)
    assert {"whole", "half"} & set(os.listdir(root)) == left
    assert (root / "best.pt").read_text() == best


@linux
def test_what_a_shell_script_changes_is_put_back_or_kept(root):
    script = 'rm -r out/deep; echo junk > best.pt; "$0" train.py | tee out/log.txt'
    report = ran(root, "pass", "-c", script, sys.executable, python="sh")
    assert fates(report) == {"best.pt": "left", "out/deep/a": "put-back", "out/log.txt": "put-back"}
    assert Path(report["files"][0]["other_version"]).read_text() == FILES["best.pt"]
    assert (root / "out/log.txt").read_text() == FILES["out/log.txt"]


def test_what_the_user_does_meanwhile_stays(root):
    with paused(root, "write('out/log.txt'); write('best.pt'); write('made'); pause()") as process:
        (root / "out/deep/a").write_text("edited")
        (root / "notes").write_text("edited")
        # Long enough for the program to be seen to have closed these two.
        time.sleep(3)
        (root / "made").write_text("edited")
        (root / "swap").write_text("edited")
        (root / "swap").replace(root / "out/log.txt")
    edited = ["out/deep/a", "notes", "made", *["out/log.txt"] * (sys.platform != "win32")]
    assert {(root / name).read_text() for name in edited} == {"edited"}
    assert (root / "best.pt").read_text() == FILES["best.pt"]
    assert "best.pt: put back" in process.printed
    assert "out/deep/a: changed, perhaps not by the command" in process.printed


def test_an_edit_to_a_file_that_the_program_has_open_is_set_aside(root, state):
    with paused(root, "log = open('out/log.txt', 'a'); pause()") as process:
        (root / "out/log.txt").write_text("edited")
    assert (root / "out/log.txt").read_text() == FILES["out/log.txt"]
    (aside,) = state.rglob("log.txt")
    assert aside.read_text() == "edited" and str(aside.parents[1]) in process.printed


def test_its_own_output_is_not_put_back(root):
    (root / "train.py").write_text(PROGRAM.format("print('hello')"))
    with open(root / "report", "w") as report:
        command = [COMMAND, "verify", "--", sys.executable, "train.py"]
        subprocess.run(command, cwd=root, stdout=report, stderr=report, check=True)
    printed = (root / "report").read_text()
    assert "hello" in printed and "Works" in printed and "Files:" not in printed


@posix
def test_after_an_interrupt(root):
    before = contents(root)
    with paused(root, "write('best.pt'); pause()") as process:
        process.terminate()
        assert process.wait(TIMEOUT_S) == 130
    assert contents(root) == before


def test_a_second_verify_is_refused(root):
    with paused(root, "write('best.pt'); pause()"):
        assert tool("verify", "--", sys.executable, "-c", "", cwd=root).returncode == 2
    assert (root / "best.pt").read_text() == FILES["best.pt"]


def test_after_a_kill_the_next_verify_recovers(root):
    with paused(root, "write('best.pt'); shutil.rmtree('out'); pause()") as process:
        orphans = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    psutil.wait_procs(orphans, timeout=3)
    printed = tool("verify", "--", sys.executable, "-c", "", cwd=root).stderr
    assert (root / "out/log.txt").read_text() == FILES["out/log.txt"]
    # By now, what is there could be the user's.
    earlier = printed.partition("the earlier version is ")[2].splitlines()[0]
    assert Path(earlier).read_text() == FILES["best.pt"]


def test_without_a_home_the_files_are_kept_in_the_folder(root, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(root / "best.pt"))
    before = contents(root)
    ran(root, "os.remove('out/log.txt')")
    assert contents(root) == before
