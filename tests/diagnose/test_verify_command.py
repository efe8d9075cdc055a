"""The installed `verify`: its output, its exit status, and the processes that it leaves."""

import json
import os
import signal
import subprocess
import sys
import time
import venv

import psutil
import pytest

from support.commands import COMMAND, tool
from support.diagnosis import verify_in
from support.programs import TIMEOUT_S
from support.trees import write_files

FAULTY = """
    import multiprocessing as mp
    import threading

    class Rows:
        def __init__(self):
            self.guards = [threading.Lock(), threading.Lock()]

    if __name__ == '__main__':
        print('its own output')
        mp.Process(target=print, args=(Rows(),)).start()
"""
# A worker, a child in a session of its own and an orphan, none of which heeds SIGTERM.
STUBBORN = """
    import multiprocessing as mp
    import os, signal, subprocess, sys, time

    SLEEP = [sys.executable, '-c', 'import time; time.sleep(600)']
    ORPHAN = 'import subprocess, sys; print(subprocess.Popen(sys.argv[1:], stdout=2, %s).pid)'

    if __name__ == '__main__':
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        pool = mp.Pool(1)
        pids = [os.getpid(), pool.apply(os.getpid)]
        pids.append(subprocess.Popen(SLEEP, start_new_session=True).pid)
        for options in ('env={}', 'start_new_session=True'):
            launcher = [sys.executable, '-c', ORPHAN % options]
            pids.append(int(subprocess.check_output(launcher + SLEEP)))
        time.sleep(0.5)
        with open('pids.tmp', 'w') as file:
            print(*pids, file=file)
        os.rename('pids.tmp', 'pids')
        while sys.argv[1] == 'work':
            pool.apply(int)
        time.sleep(600 if sys.argv[1] == 'hang' else 0)
"""


def survivors(root):
    def is_alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [pid for pid in map(int, (root / "pids").read_text().split()) if is_alive(pid)]


def test_text(tmp_path):
    done = tool("verify", "--", sys.executable, "train.py", cwd=write_files(tmp_path, FAULTY))
    assert done.returncode == 1
    assert done.stdout.startswith(
        "train.py:10: Process cannot pickle 2 objects.\n\n"
        "  Rows.guards[0]: _thread.lock\n"
        "  Rows.guards[1]: _thread.lock\n"
        "    assigned at train.py:6; sent as args[0]\n"
    )
    assert "rule: lazy-handle" in done.stdout
    assert done.stdout.endswith("Fails under spawn.\nSaw 0 workers, 0 batches, 0 saves.\n")


def test_json_is_alone_on_stdout_and_the_commands_flags_are_its_own(tmp_path):
    write_files(tmp_path, FAULTY.replace("threading.Lock()", "0"))
    words = ["--format", "json", "-q", sys.executable, "train.py", "--timeout", "0"]
    done = tool("verify", *words, cwd=tmp_path)
    report = json.loads(done.stdout)
    assert (done.returncode, report["version"], report["outcome"]) == (0, 1, "passed")
    assert done.stderr.startswith("its own output")


def test_nothing_verified_is_not_success():
    done = tool("verify", "--", sys.executable, "-c", "pass")
    assert done.returncode == 1
    assert "Not verified" in done.stdout


def test_help_says_that_it_runs_code():
    assert "runs your code" in tool("verify", "--help").stdout.lower()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--", "no-such-script.py"], "python train.py"),
        (["--timeout", "0", "--", "python"], "--timeout"),
        (["--batches", "0", "--", "python"], "--batches"),
        ([], "COMMAND"),
    ],
)
def test_bad_input(words, message):
    done = tool("verify", *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize(("mode", "ending"), [("exit", "exited"), ("work", "stopped")])
def test_no_process_is_left_after_success(tmp_path, mode, ending):
    report = verify_in(write_files(tmp_path, STUBBORN), "train.py", mode, pool_grace=0)
    assert (report["outcome"], report["ending"]) == ("passed", ending)
    assert survivors(tmp_path) == []


def test_no_process_is_left_after_a_time_out(tmp_path, monkeypatch):
    # The clock jumps once everything has started.
    real = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real() + 1e6 * (tmp_path / "pids").exists())
    report = verify_in(write_files(tmp_path, STUBBORN), "train.py", "hang")
    assert report["outcome"] == "timed-out"
    assert survivors(tmp_path) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_no_process_is_left_after_an_interrupt(tmp_path, number):
    with subprocess.Popen(
        [COMMAND, "verify", "--", sys.executable, "train.py", "hang"],
        cwd=write_files(tmp_path, STUBBORN),
        stderr=subprocess.PIPE,
        # A shell makes its background jobs deaf to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not (tmp_path / "pids").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
        _, printed = process.communicate(timeout=TIMEOUT_S)
    assert process.returncode == 130
    assert b"Traceback" not in printed
    assert survivors(tmp_path) == []


def test_the_program_is_found_through_path_before_the_system_looks(tmp_path, monkeypatch):
    """Windows would prefer the `python` that is beside the running interpreter."""
    venv.create(tmp_path / "env", symlinks=os.name != "nt")
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    monkeypatch.setenv("PATH", f"{scripts}{os.pathsep}{os.environ['PATH']}")
    write_files(
        tmp_path, "import sys; open('seen', 'w').write(sys.prefix + '|' + sys.orig_argv[0])"
    )
    verify_in(tmp_path, python="python")
    prefix, started = (tmp_path / "seen").read_text().split("|")
    assert (tmp_path / "env").samefile(prefix) and os.path.isabs(started)


@pytest.mark.parametrize(("flags", "status"), [([], 1), (["--compare"], 1), (["--no-compare"], 0)])
def test_batches_are_compared_unless_that_is_declined(tmp_path, flags, status):
    program = """
        import multiprocessing as mp
        SCALE = 1
        def scale(): return SCALE
        if __name__ == '__main__':
            SCALE = 2
            mp.Pool(1).apply(scale)
    """
    words = [*flags, "--", sys.executable, "train.py"]
    assert tool("verify", *words, cwd=write_files(tmp_path, program)).returncode == status
