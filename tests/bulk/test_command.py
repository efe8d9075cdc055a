import signal
import subprocess

import pytest

from support.commands import COMMAND, git, tool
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
    ],
)
def test_refuses_before_it_changes_anything(lab, options, env, said):
    done = tool("bulk", "github:lab", *options, env=env)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
    assert list(lab.root.iterdir()) == []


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
