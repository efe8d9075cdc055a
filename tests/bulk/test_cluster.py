"""A real scheduler and real workers, each a process of its own, on loopback only."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from dask import config as dask_config

from fixit_pickle.bulk import cluster, job
from fixit_pickle.bulk.publish import PullRequestPolicy
from fixit_pickle.bulk.repository import Repository
from fixit_pickle.errors import Refusal
from support.commands import git
from support.lab import BRANCH, OLD, PLUGIN, column, has_ended, wait_until

LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


class Dask:
    def __init__(self, root):
        self.root, self.processes = root, []
        file = root / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port=0", f"--scheduler-file={file}")
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self):
        folder = self.root / f"worker-{len(self.processes)}"
        options = ["--no-nanny", "--nthreads=1", f"--local-directory={folder}"]
        return self._start("worker", self.address, *options)

    def _start(self, role, *options):
        command = [sys.executable, "-m", "dask", role, *options, *LOOPBACK]
        self.processes.append(subprocess.Popen(command))
        return self.processes[-1]


@pytest.fixture
def dask(lab, monkeypatch):
    monkeypatch.setenv("DASK_TEMPORARY_DIRECTORY", str(lab.root))
    # The coordinator, which is this process, must see the rules that its workers do.
    monkeypatch.syspath_prepend(PLUGIN)
    dask = Dask(lab.root)
    yield dask
    for process in dask.processes:
        process.kill()
        process.wait()


def test_losing_a_worker_loses_no_repository(lab, dask, capfd):
    workers = {dask.add_worker().pid for _ in range(2)}
    with cluster.distributed.Client(dask.address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=180)
    for name in "abcd":
        lab.add(name, OLD + "HANG_ONCE\n" * (name == "b"))
    lab.add("fine", "x = 1\n")
    lab.add("dies", "DIE\n")
    mark = lab.root / "mark"
    with ThreadPoolExecutor() as pool:
        options = {"scheduler": dask.address, "push": True, "pull_requests": PullRequestPolicy()}
        running = pool.submit(lab.run, "github:lab", **options)
        wait_until(lambda: mark.exists() or running.done())
        child, worker = map(int, mark.read_text().split())
        assert worker in workers
        psutil.Process(worker).kill()
        entries = running.result(300)
    wait_until(lambda: has_ended(child))
    assert list(column(entries, "status").values()) == ["changed"] * 4 + ["failed", "clean"]
    for name in "abcd":
        assert "x = None" in git(lab.remotes / f"{name}.git", "show", f"{BRANCH}:train.py")
    assert len(lab.github.pulls) == 4
    # The surviving worker did the rest: what needs no commit was never cloned here.
    assert entries["fine"]["clone"] is None
    assert "warning:" not in capfd.readouterr().err


@pytest.mark.parametrize("lost", ["worker", "scheduler"])
def test_the_coordinator_finishes_when_the_cluster_cannot(lab, dask, monkeypatch, capfd, lost):
    lab.add("a", OLD + "HANG_ONCE\n")
    lab.add("b")
    worker = dask.add_worker()
    brief = dask_config.set({"distributed.comm.timeouts.connect": "5s"})
    with brief, ThreadPoolExecutor() as pool:
        running = pool.submit(lab.run, scheduler=dask.address)
        wait_until(lambda: (lab.root / "mark").exists() or running.done())
        if lost == "worker":
            worker.kill()
            monkeypatch.setattr(cluster, "_PATIENCE_SECONDS", 0.1)
        else:
            dask.scheduler.kill()
        assert column(running.result(300), "status") == {"a": "changed", "b": "changed"}
    assert "warning: the cluster" in capfd.readouterr().err


def test_a_worker_with_other_rules_is_not_believed(lab, dask, monkeypatch, capfd):
    lab.add("a")
    with monkeypatch.context() as patch:
        patch.delenv("PYTHONPATH")
        dask.add_worker()
    assert lab.run(scheduler=dask.address)["a"]["status"] == "changed"
    assert "a worker has fixit-pickle" in capfd.readouterr().err


def test_what_crosses_to_another_system_holds_no_path(lab):
    train = "import multiprocessing as mp\nmp.Pool().map(lambda x: x, [1])\n"
    url = str(lab.add("a", {"train.py": train, "old.py": "print 1"}))
    task = Repository("a", url, url, url), job.Recipe(BRANCH, lab.github.origin)
    analysis = job.analyse(*task, lab.root)
    assert analysis.commits and analysis.skipped
    assert b"pathlib" not in pickle.dumps((task, analysis))


def test_an_address_that_is_no_schedulers_is_refused(lab):
    lab.add("a")
    with pytest.raises(Refusal, match="cannot reach a Dask scheduler"):
        lab.run(scheduler="nonsense://127.0.0.1:1")
    assert not lab.work.exists()
