"""`repair` fixes what a run shows, and no more."""

import shlex
import subprocess
import sys

import pytest

from fixit_pickle.analysis import library
from fixit_pickle.analysis.library.calls import LibraryCall
from fixit_pickle.diagnose import repair as loop
from fixit_pickle.diagnose.keeper import Restore
from fixit_pickle.diagnose.run import Limits
from fixit_pickle.diagnose.verification import Options
from support.commands import git, make_repo, posix
from support.corpus import CASES
from support.programs import ProgramFailed, output_of, run_python
from support.trees import rewrite, write_files

ACME = """
    import multiprocessing, threading
    class Board:
        def __init__(self):
            self.guard = threading.Lock()
        def show(self, value):
            print(value)
    def compute(function, items):
        with multiprocessing.Pool(1) as pool:
            return pool.map(function, items)
    def compute_alone(function):
        process = multiprocessing.Process(target=function)
        process.start()
        process.join()
        assert process.exitcode == 0
"""
HIDDEN = """
    import acme
    class Rows:
        def __init__(self, scale):
            self.board = acme.Board()
            self.step = lambda n: n * scale
        def __call__(self):
            print(self.step(2) + shift)
    class Unused:
        def __init__(self):
            self.step = lambda n: -n
    shift = acme.Board() and 1
    rows = Rows(10)
    acme.compute_alone(rows)
    rows.board.show("done")
"""
OTHER = "import multiprocessing\nmultiprocessing.Pool(1).map(lambda n: n, [1])\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Makes a repository of some files, with `acme` installed outside it, and runs the tool."""
    monkeypatch.setenv("PYTHONPATH", str(write_files(tmp_path / "site", {"acme.py": ACME})))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def tool(*words, **files):
        if files:
            (tmp_path / "repo").mkdir()
            make_repo(tmp_path / "repo", {f"{name}.py": text for name, text in files.items()})
            monkeypatch.chdir(tmp_path / "repo")
        words = words or ("repair", "--", sys.executable, "train.py")
        command = [sys.executable, "-m", "fixit_pickle", *words]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return tool


def test_what_only_a_run_shows_is_fixed_and_one_undo_takes_it_back(run, tmp_path):
    done, repo = run(train=HIDDEN, other=OTHER), tmp_path / "repo"
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Round 2" in done.stderr
    assert "self.step = lambda n: -n" in (repo / "train.py").read_text()
    assert (repo / "other.py").read_text() == OTHER
    assert "A run failed: " in git(repo, "log", "main..")
    assert run("undo").returncode == 0
    assert (git(repo, "status", "--porcelain").strip(), git(repo, "diff", "main")) == ("", "")


def test_a_fault_inside_a_library_is_named(run):
    script = """
        import acme
        def show(board):
            board.show(1)
        if __name__ == "__main__":
            acme.compute(show, [acme.Board()])
    """
    done = run(train=script)
    assert done.returncode == 1
    assert ".guard" in done.stdout and "Nothing was changed." in done.stdout


def test_other_results_than_under_fork_are_no_success(run):
    script = """
        import acme, builtins
        def read(_):
            return getattr(builtins, "scale", 1)
        if __name__ == "__main__":
            setattr(builtins, "scale", 2)
            print(acme.compute(read, [0]))
    """
    assert run(train=script).returncode == 1


def test_a_program_that_is_broken_anyway_is_left_alone(run):
    done = run(train="import not_installed\n" + OTHER)
    assert done.returncode == 1
    assert "spawn is not the cause" in done.stdout and "Nothing was changed." in done.stdout


def test_a_program_that_works_is_left_alone(run):
    done = run(train="import acme\nif __name__ == '__main__':\n    acme.compute(abs, [1])\n")
    assert done.returncode == 0
    assert "equal to fork's" in done.stdout and "Nothing was changed." in done.stdout


def own_commands(case):
    """Not the one-liners that inspect a file, nor those that try `worker-count`'s switch."""
    return [each for each in case.run if each.split()[0].endswith(".py") or each.startswith("-m")]


def printed_under_spawn(case, files):
    try:
        return output_of(files, "spawn", own_commands(case), case.before, case.files, True)
    except ProgramFailed:
        return None


def is_repaired(case, applied, folder, monkeypatch):
    """It must then print what the whole of `apply` makes it print, which the corpus test checks."""
    write_files(folder, case.files)
    for command in case.before:
        run_python(command, folder, "fork")
    monkeypatch.chdir(folder)
    script = " && ".join(f"{shlex.quote(sys.executable)} {each}" for each in own_commands(case))
    options = Options(limits=Limits(batches=1000), compare=False, restore=Restore.ALL)
    done = loop.repair(["sh", "-c", script], options)
    printed = printed_under_spawn(case, case.files | dict(done.plan.after))
    return done.has_succeeded and printed == printed_under_spawn(case, applied)


@posix
def test_the_corpus_is_repaired_without_knowing_what_any_library_sends(
    request, tmp_path, monkeypatch
):
    """Only the handles stay in the table. Without --whole-corpus, a few that need no torch."""
    cases = [each for each in CASES if each.expect == "fixed"]
    if not request.config.getoption("--whole-corpus"):
        cases = [each for each in cases if "torch" not in "".join(each.files.values())]
    cases = [each for each in cases if printed_under_spawn(each, each.files) is None]
    applied = {case.name: rewrite(case.files) for case in cases}
    calls, _ = library.built_in_table()
    handles = {name: LibraryCall(handle=each.handle) for name, each in calls.items() if each.handle}
    monkeypatch.setattr(library, "built_in_table", lambda: (handles, {}))
    failed = [
        c.name for c in cases if not is_repaired(c, applied[c.name], tmp_path / c.name, monkeypatch)
    ]
    print(f"{len(cases) - len(failed)} of {len(cases)} repaired; not {failed}")
    assert cases and len(failed) <= len(cases) // 10, failed


def test_an_interrupt_between_rounds_leaves_whole_commits(run, tmp_path, monkeypatch):
    run("rules", train=HIDDEN)

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        loop.repair([sys.executable, "train.py"], Options(restore=Restore.ALL), tell=interrupt)
    repo = tmp_path / "repo"
    assert git(repo, "log", "--oneline", "main..") and not git(repo, "status", "--porcelain")
    assert run("undo").returncode == 0
    assert not git(repo, "diff", "main")
