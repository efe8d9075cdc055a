import os
import re
import signal
import subprocess

import pytest

from support.commands import COMMAND, git, posix, tool
from support.lab import BRANCH, OLD, column, entries_in, has_ended, wait_until

TRAIN = """
    from torch.utils.data import DataLoader

    def load(data):
        return DataLoader(data, num_workers=4, collate_fn=lambda batch: batch)
"""


def test_runs_the_real_rules_and_fails_if_a_repository_did(lab):
    bare = lab.add("a", {"train.py": TRAIN, "pickle.py": "raise SystemExit('imported')\n"})
    done = tool("bulk", lab.remotes, "--push", "--workdir", lab.work, cwd=lab.root / "authors/a")
    assert done.returncode == 0, done.stderr
    assert "1 repository: 1 with rewrites." in done.stdout
    assert "lambda" not in git(bare, "show", f"{BRANCH}:train.py")
    (lab.root / "list").write_text("missing\n")
    done = tool("bulk", "list", "--quiet", "--report", "out")
    assert (done.returncode, done.stdout) == (1, "")
    assert "missing: failed: does not exist" in done.stderr
    assert column(entries_in(lab.root / "out"), "status") == {"missing": "failed"}


NOBODY = {
    f"GIT_{role}_{part}": "" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
}


@pytest.mark.parametrize(
    ("options", "env", "said"),
    [
        (["--dry-run", "--push"], {}, "--dry-run only writes patches"),
        (["--draft"], {}, "add --open-prs"),
        (["--timeout", "nan"], {}, "--timeout"),
        (["--branch=-f"], {}, "not a valid branch name"),
        (["--select", "prob"], {}, "did you mean 'probe'"),
        (["--open-prs"], {"GITHUB_TOKEN": None}, "needs a token"),
        ([], {"GITHUB_TOKEN": "wrong"}, "Bad credentials"),
        ([], {"GITHUB_TOKEN": "two\nlines"}, "holds a character"),
        ([], NOBODY, "who you are"),
        ([], {"GIT_AUTHOR_EMAIL": None, "EMAIL": None}, "who you are"),
    ],
)
def test_refuses_before_it_changes_anything(lab, options, env, said):
    done = tool("bulk", "github:lab", *options, env=env)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
    assert list(lab.root.iterdir()) == []


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGHUP"])
@posix
def test_a_stopped_run_ends_its_children_and_reports_what_it_did(lab, how):
    for name in "abc":
        lab.add(name, OLD + "HANG_ONCE\n" * (name == "b"))
    command = [COMMAND, "bulk", lab.remotes, "--jobs=1", "--select=probe", "--workdir", lab.work]
    process, mark = subprocess.Popen(command), lab.root / "mark"
    wait_until(lambda: mark.exists() or process.poll() is not None)
    second = tool(*command[1:])
    process.send_signal(getattr(signal, how))
    assert process.wait(120) == 130
    assert (second.returncode, "another run" in second.stderr) == (2, True)
    assert has_ended(int(mark.read_text().split()[0]))
    entries = entries_in(lab.work / "report")
    assert column(entries, "status") == {"a": "changed", "b": "failed", "c": "failed"}
    assert "stopped" in entries["c"]["reason"]


def test_a_run_stopped_while_it_publishes_says_so(lab, github):
    lab.add("a")
    github.after_request = lambda verb, path: verb == "POST" and not process.terminate()
    process = subprocess.Popen([COMMAND, "bulk", "github:lab", "--open-prs", "--report=out"])
    assert process.wait(120) == 130
    entry = entries_in(lab.root / "out")["a"]
    assert (entry["push"], "may have worked" in entry["reason"]) == ("pushed", True)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_output_that_cannot_be_written_is_no_refusal(lab, stream):
    lab.add("a")
    with open("/dev/full", "w") as full:
        done = subprocess.run([COMMAND, "bulk", lab.remotes, "--push"], **{stream: full})
    assert done.returncode in (0, 1)
    assert lab.tip("a")


@posix
def test_a_report_that_cannot_be_written_is_no_refusal(lab):
    hook = lab.add("a") / "hooks/post-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\nrm -r {lab.root}/out; touch {lab.root}/out\n")
    hook.chmod(0o755)
    done = tool("bulk", lab.remotes, "--push", "--report=out")
    assert (done.returncode, "part of the way" in done.stderr) == (1, True)


@posix
def test_names_stay_text(lab):
    name = "a\x1b[2J\n::error::##[error]"
    lab.add(name, {f"{name}.py": OLD, f"{name}-old.py": "print 'x'\n"})
    done = tool("bulk", lab.remotes, "--report", name)
    assert done.returncode == 0, done.stderr
    assert not re.search(r"\x1b|^\s*::|##\[", done.stdout + done.stderr, re.MULTILINE)
    page = (lab.root / name / "index.html").read_text()
    assert "\x1b" not in page
    assert "a\\x1b[2J\\n::error::" in page


@posix
def test_a_run_killed_again_and_again_ends_like_one_left_alone(lab, github):
    for name in "abc":
        lab.add(name, OLD + "HANG_ONCE\n" * (name == "b"))
    mark = lab.root / "mark"

    def start(name):
        options = ["--open-prs", "--jobs=1", "--select=probe", "--branch", name, "--workdir", name]
        return subprocess.Popen([COMMAND, "bulk", "github:lab", *options])

    def state(branch):
        logs = [git(lab.remotes / f"{n}.git", "log", "--format=%T %s", branch) for n in "abc"]
        pulls = [(p["repo"], p["body"]) for p in github.pulls if p["head"]["ref"] == branch]
        entries = entries_in(lab.root / branch / "report")
        files = sorted(path.name for path in (lab.root / branch).glob("*/*"))
        return logs, pulls, column(entries, "diff"), column(entries, "status"), files

    for how in (signal.SIGKILL, signal.SIGINT):
        mark.unlink(missing_ok=True)
        process = start("killed")
        wait_until(lambda run=process: mark.exists() or run.poll() is not None)
        process.send_signal(how)
        assert process.wait(120) != 0
        wait_until(lambda: has_ended(int(mark.read_text().split()[0])))
    # Once GitHub has opened a pull request, and before it says so.
    github.after_request = lambda verb, path: verb == "POST" and not process.kill()
    process = start("killed")
    assert process.wait(300) == -signal.SIGKILL
    assert len(github.pulls) == 1
    github.after_request = lambda verb, path: None
    assert [start(name).wait(300) for name in ("killed", "alone")] == [0, 0]
    assert state("killed") == state("alone")
    assert len(github.pulls) == 6
