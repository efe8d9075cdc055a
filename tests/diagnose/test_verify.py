"""`verify` on programs that need only the standard library."""

import ast
import sys
from pathlib import Path

import pytest

from fixit_pickle.diagnose import probe
from support.diagnosis import OTHER_PYTHONS, at, culprits, only_problem, verified, verify_in
from support.trees import findings, write_files

CORPUS = """
    import multiprocessing as mp
    import os
    import threading


    class Part:
        def __init__(self):
            self.guard = threading.Lock()


    class Corpus:
        def __init__(self):
            self.parts = {'train': [Part()]}
            self.clean = lambda text: text.lower()
            self.opt = os
            self.queue = mp.Queue()


    if __name__ == '__main__':
        mp.Process(target=print, args=(Corpus(),)).start()
"""
HEALTHY = """
    import multiprocessing as mp
    from concurrent.futures import ProcessPoolExecutor

    if __name__ == '__main__':
        with mp.Pool(1) as pool:
            assert list(pool.imap(abs, [-1, -2])) == [1, 2]
        with ProcessPoolExecutor(1) as executor:
            assert executor.submit(dict, original=1).result() == {'original': 1}
"""
UNGUARDED = """
    import multiprocessing as mp

    def run():
        return mp.Pool(2).map(abs, [1])

    print(run())
"""
MISSING_GLOBAL = """
    import multiprocessing as mp
    from concurrent.futures import ProcessPoolExecutor

    def scale(x):
        return x * factor

    if __name__ == '__main__':
        factor = 2
        {start}
"""
STARTS = [
    "mp.Pool(1).map(scale, [1])",
    "ProcessPoolExecutor(1).submit(scale, 1).result()",
    "mp.Process(target=scale, args=(1,)).start()",
]


def guarded(body, definitions=""):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    imports = "import multiprocessing as mp, concurrent.futures as cf, os, pickle, sys, threading"
    return f"{imports}\n{definitions}\nif __name__ == '__main__':\n{lines}"


def test_every_culprit_is_listed_with_its_place_and_rule():
    report = verified(CORPUS)
    assert at(only_problem(report)["place"]) == "train.py:20"
    assert {
        path: (each["type"], at(each["assigned"]), each["rule"])
        for path, each in culprits(report).items()
    } == {
        "Corpus.parts['train'][0].guard": ("_thread.lock", "train.py:8", "lazy-handle"),
        "Corpus.clean": ("function", "train.py:14", "local-callable"),
        "Corpus.opt": ("module", "train.py:15", "stored-value"),
    }
    assert at(culprits(report)["Corpus.clean"]["defined"]) == "train.py:14"
    links = culprits(report)["Corpus.parts['train'][0].guard"]["links"]
    assert [(e["holder"], e["attribute"], at(e["defined"]), at(e["assigned"])) for e in links] == [
        ("builtins.tuple", None, None, None),
        ("__main__.Corpus", "parts", "train.py:11", "train.py:13"),
        ("builtins.dict", None, None, None),
        ("builtins.list", None, None, None),
        ("__main__.Part", "guard", "train.py:6", "train.py:8"),
    ]


def test_a_fault_that_check_cannot_see():
    program = guarded(
        "rows = Rows()\nsetattr(rows, sys.argv[1], getattr(threading, sys.argv[2])())\n"
        "mp.Process(target=print, args=(rows,)).start()",
        "class Rows: pass",
    )
    assert findings(program) == []
    culprit = culprits(verified(program, "train.py", "guard", "RLock"))["Rows.guard"]
    assert (culprit["type"], at(culprit["holder"])) == ("_thread.RLock", "train.py:2")


@pytest.mark.parametrize(
    ("body", "boundary", "path"),
    [
        ("mp.Pool(1).map(lambda x: x, [1])", "Pool", "func"),
        ("mp.Pool(1).starmap(max, [(1, os)])", "Pool", "chunk[0][1]"),
        ("mp.Pool(1).apply_async(print, (1, os)).wait()", "Pool", "args[1]"),
        ("mp.Pool(1, print, (os,))", "Pool", "initargs[0]"),
        ("cf.ProcessPoolExecutor(1).submit(dict, a=os).result()", "ProcessPool", "kwargs['a']"),
        ("list(cf.ProcessPoolExecutor(1).map(lambda x: x, [1]))", "ProcessPool", "fn"),
        ("Job().start()", "Process", "Job.opt"),
        ("mp.Process(target=Job().run).start()", "Process", "Job.opt"),
        ("mp.Pipe()[0].send({'opt': os})", "Queue or Pipe", "message['opt']"),
        ("pickle.dump([os], open('out', 'wb'))", "pickle.dump", "obj[0]"),
    ],
)
def test_boundary(body, boundary, path):
    job = "class Job(mp.Process):\n def __init__(self): super().__init__(); self.opt = os"
    report = verified(guarded(body, job))
    assert only_problem(report)["message"].startswith(boundary)
    assert at(only_problem(report)["place"]) == "train.py:5"
    assert list(culprits(report)) == [path]


@pytest.mark.parametrize(
    "call", ["mp.Pool(1).apply(make)", "cf.ProcessPoolExecutor(1).submit(make)"]
)
def test_a_result_that_cannot_come_back(call):
    assert list(culprits(verified(guarded(call, "def make(): return [os]")))) == ["result[0]"]


def test_a_queue_that_would_hang_the_program():
    report = verified(guarded("queue = mp.Queue()\nqueue.put(os)\nqueue.get()"))
    assert list(culprits(report)) == ["message"]


def test_a_structure_too_deep_to_pickle():
    body = "x = []\nfor _ in range(200000): x = [x]\nmp.Process(target=len, args=(x,)).start()"
    assert only_problem(verified(guarded(body)))["fault"] == "too-deep"


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_healthy_program(method):
    report = verified(HEALTHY, method=method)
    assert (report["outcome"], report["workers"], report["pool_results"]) == ("passed", 2, 3)
    assert (report["ending"], report["exit_status"]) == ("exited", 0)


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_missing_guard(method):
    problem = only_problem(verified(UNGUARDED, method=method))
    assert (problem["kind"], problem["rule"]) == ("missing-guard", "main-guard")
    assert at(problem["place"]) == "train.py:6"


def test_a_top_level_that_cannot_run_twice():
    problem = only_problem(verified(guarded("mp.Pool(1).apply(int)", "os.mkdir('run')")))
    assert (problem["kind"], at(problem["place"])) == ("import-failed", "train.py:2")
    assert problem["error"].startswith("FileExistsError")


@pytest.mark.parametrize("start", STARTS)
def test_a_global_that_the_worker_lacks(start):
    problem = only_problem(verified(MISSING_GLOBAL.format(start=start)))
    assert (problem["kind"], at(problem["place"])) == ("missing-global", "train.py:5")
    assert "`factor`, which the parent assigns at train.py:8" in problem["message"]


def test_an_attribute_that_only_the_parent_gives_a_module():
    program = guarded("os.size = 2\nmp.Pool(1).apply(size)", "def size(): return os.size")
    assert only_problem(verified(program))["kind"] == "missing-global"


def test_a_misspelt_name_is_not_blamed_on_spawn():
    problem = only_problem(verified(guarded("mp.Pool(1).apply(work)", "def work(): return nme")))
    assert (problem["kind"], problem["rule"]) == ("worker-error", None)


@pytest.mark.parametrize("start", ["mp.Pool(1).apply(late)", "mp.Process(target=late).start()"])
def test_a_function_that_the_worker_cannot_find(start):
    problem = only_problem(verified(guarded(f"def late(): pass\n{start}")))
    assert (problem["kind"], problem["fault"]) == ("unpickling-failed", "missing-definition")


def test_a_getattr_that_recurses_while_unpickling():
    wrapper = (
        "class Wrapper:\n def __init__(self): self.inner = []\n"
        " def __getattr__(self, name): return getattr(self.inner, name)"
    )
    program = guarded("mp.Process(target=print, args=(Wrapper(),)).start()", wrapper)
    problem = only_problem(verified(program))
    assert (problem["rule"], at(problem["place"])) == ("stored-value", "train.py:4")


@pytest.mark.parametrize(
    "choice", ["mp.set_start_method('fork'); c = mp", "c = mp.get_context('fork')"]
)
def test_forcing_fork_proves_nothing(choice):
    problem = only_problem(verified(guarded(f"{choice}\nc.Pool(1).apply(int)")))
    assert (problem["kind"], at(problem["place"])) == ("start-method", "train.py:4")


def test_the_program_may_still_choose_spawn_itself():
    report = verified(guarded("mp.set_start_method('spawn')\nmp.Pool(1).apply(int)"))
    assert report["outcome"] == "passed"


def test_a_pickle_that_the_program_can_do_without_is_its_own_business():
    body = """\
mp.Pool(1).apply(int)
try: pickle.dump(os, open('out', 'wb'))
except TypeError: pass
try: sys.exit(2)
except SystemExit as stop: assert stop.code == 2"""
    assert verified(guarded(body))["outcome"] == "passed"


@pytest.mark.parametrize(
    "task",
    [
        "mp.Pool(1).apply_async(int, ('x',)).wait()",
        "cf.ProcessPoolExecutor(1).submit(int, 'x').exception()",
    ],
)
def test_a_failed_task_that_nobody_asks_about_fails_the_run(task):
    assert only_problem(verified(guarded(task)))["kind"] == "worker-error"


@pytest.mark.skipif(sys.platform == "win32", reason="needs sh")
@pytest.mark.parametrize(
    "end",
    [
        "1 / 0",
        "sys.exit(3)",
        "raise SystemExit('no data')",
        "os._exit(3)",
        "os.kill(os.getpid(), 9)",
        "t = threading.Thread(target=lambda: 1 / 0); t.start(); t.join()",
    ],
)
def test_a_crash_behind_a_pipe(end):
    program = guarded(f"p = mp.Process(target=int); p.start(); p.join()\n{end}")
    report = verified(program, "-c", '"$0" train.py | cat', sys.executable, python="sh")
    assert (only_problem(report)["kind"], report["exit_status"]) == ("crash", 0)


def test_a_worker_that_the_program_ends_is_no_crash():
    wait = (
        "def wait(ready):\n import signal, time\n"
        " signal.signal(signal.SIGTERM, lambda *_: sys.exit(143)); ready.set(); time.sleep(60)"
    )
    body = "e = mp.Event(); p = mp.Process(target=wait, args=(e,)); p.start()\n"
    assert (
        verified(guarded(body + "e.wait(); p.terminate(); p.join()", wait))["outcome"] == "passed"
    )


def test_a_worker_that_dies_unnoticed_fails_the_run():
    problem = only_problem(verified(guarded("mp.Process(target=int, args=('x',)).start()")))
    assert problem["error"].startswith("ValueError")


def test_an_unrelated_crash_is_reported_as_it_is():
    problem = only_problem(verified(guarded("mp.Pool(1).apply(int)\nopen('no-data')")))
    assert (problem["kind"], problem["rule"]) == ("crash", None)
    assert at(problem["place"]) == "train.py:5"


def test_an_exit_status_alone_fails_the_run():
    report = verified(guarded("mp.Pool(1).apply(int)\nsys.exit(3)"))
    assert (at(only_problem(report)["place"]), report["exit_status"]) == ("train.py:5", 3)


@pytest.mark.parametrize(("flags", "hint"), [([], "no worker"), (["-I"], "-I")])
def test_nothing_verified(flags, hint):
    report = verified(guarded("pickle.dump(1, open('out', 'wb'))"), *flags, "train.py")
    assert report["outcome"] == "unverified"
    assert hint in report["message"]


def test_an_endless_pool_is_stopped():
    body = "pool = mp.Pool(1)\nwhile True: pool.apply(int)"
    report = verified(guarded(body), pool_grace=0)
    assert (report["outcome"], report["ending"]) == ("passed", "stopped")


def test_a_launcher_in_between_and_a_module_as_the_script():
    launcher = "import subprocess, sys; subprocess.run([sys.executable, '-m', 'pkg.train'])"
    report = verified({"launch.py": launcher, "pkg/train.py": CORPUS}, "launch.py")
    assert at(culprits(report)["Corpus.opt"]["assigned"]) == "pkg/train.py:15"


def test_the_users_sitecustomize_still_runs_and_nothing_is_written(tmp_path, monkeypatch):
    program = guarded(
        "assert mp.Pool(1).apply(helper.mark) == 'mine'",
        "import helper",
    )
    files = {
        "train.py": program,
        "helper.py": "import sitecustomize\ndef mark(): return sitecustomize.MARK",
        "site/sitecustomize.py": "import multiprocessing\nMARK = 'mine'",
    }
    write_files(tmp_path, files)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert verify_in(tmp_path)["outcome"] == "passed"
    left = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")}
    assert left == set(files)


@pytest.mark.parametrize("python", OTHER_PYTHONS or [sys.executable], ids=str)
def test_other_pythons(python):
    assert len(culprits(verified(CORPUS, python=python))) == 3
    assert verified(HEALTHY, python=python, compare=True)["comparison"]["equal"]
    assert only_problem(verified(UNGUARDED, python=python))["kind"] == "missing-guard"
    report = verified(MISSING_GLOBAL.format(start=STARTS[0]), python=python)
    assert "train.py:8" in only_problem(report)["message"]
    launcher = "import subprocess, sys; subprocess.call([sys.executable, 'train.py'])"
    report = verified(guarded("raise SystemExit(3)"), "-c", launcher, python=python)
    assert at(only_problem(report)["place"]) == "train.py:4"


def test_the_probe_is_python_3_6_and_needs_only_the_standard_library():
    for path in Path(probe.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 6))):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                assert node.level < 2
                names = [] if node.level else [node.module]
            tops = {name.partition(".")[0] for name in names}
            assert tops <= sys.stdlib_module_names - {"__future__", "dataclasses"}
