"""The hook, installed and run by the real pre-commit from a local repository."""

import os
import shutil
import subprocess
import sys

from support.commands import GIT_ENV, git, make_repo
from support.manual import ROOT, code_blocks
from support.sample import FAULTY
from support.trees import write_files

PACKAGED = (".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "LICENSE")
EXCLUDE = '[tool.fixit-pickle]\nexclude = ["old.py"]\n'


def hook_repository(folder):
    for package in ("fixit_pickle", "codemods"):
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("*.pyc"))
    return make_repo(folder, {name: (ROOT / name).read_bytes() for name in PACKAGED})


def test_the_hook_reports_on_staged_files(tmp_path):
    hooks = hook_repository(tmp_path / "hooks")
    config = code_blocks("integrations.md", "yaml")[0]
    config += "        args: [--ignore, worker-count]\n"
    config = config.replace("REV", git(hooks, "rev-parse", "HEAD")).replace("URL", str(hooks))
    repo = make_repo(tmp_path / "repo", {**FAULTY, ".pre-commit-config.yaml": config})
    env = {
        **os.environ,
        **GIT_ENV,
        "PRE_COMMIT_HOME": str(tmp_path / "cache"),
        "VIRTUALENV_OVERRIDE_APP_DATA": str(tmp_path / "seeds"),
        "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
        # With no network, the hook's environment builds our package and borrows its dependencies.
        "PYTHONPATH": os.pathsep.join(path for path in sys.path if path.endswith("site-packages")),
        "PIP_NO_INDEX": "1",
        "PIP_NO_DEPS": "1",
        "PIP_NO_CACHE_DIR": "1",
        "PIP_IGNORE_INSTALLED": "1",
        # pip reads this one backwards.
        "PIP_NO_BUILD_ISOLATION": "0",
    }

    def stage_and_run(name, others):
        git(repo, "reset", "--hard")
        git(write_files(repo, {name: FAULTY[name] + "# Edited.\n", **others}), "add", "-A")
        command = [sys.executable, "-m", "pre_commit", "run"]
        return subprocess.run(command, cwd=repo, env=env, capture_output=True, text=True)

    clean = stage_and_run("train.py", {"-n.py": "", "old.py": "(", "pyproject.toml": EXCLUDE})
    assert clean.returncode == 0, clean.stdout
    assert "Passed" in clean.stdout
    assert "skipped old.py: excluded" in clean.stdout
    faulty = stage_and_run("data/scale.py", {"old.py": "("})
    assert faulty.returncode == 1
    assert "data/scale.py:3:22: local-callable" in faulty.stdout
    assert "1 file could not be analysed" in faulty.stdout
    assert "-> train.py:7" in faulty.stdout
