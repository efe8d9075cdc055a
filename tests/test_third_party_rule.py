"""The manual's example rule, built and installed by pip, and found through its entry point."""

import shutil
import subprocess
import sys

import pytest

from support.commands import git, make_repo, tool
from support.manual import code_blocks
from support.trees import write_files

[RULE_CODE] = code_blocks("adding-a-rule.md", "python")
BEFORE = RULE_CODE.split('"""\\\n')[1].split('"""')[0]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    [packaging] = code_blocks("adding-a-rule.md", "toml")
    files = {"acme_rules.py": RULE_CODE, "pyproject.toml": packaging}
    source = write_files(tmp_path_factory.mktemp("source"), files)
    site = tmp_path_factory.mktemp("site")
    offline = ["--no-index", "--no-build-isolation", "--no-cache-dir"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", site, source],
        check=True,
    )
    return site


def test_it_is_listed_and_applied(installed, tmp_path):
    env = {"PYTHONPATH": str(installed)}
    repo = make_repo(tmp_path, BEFORE)
    assert "acme-client" in tool("rules", env=env).stdout
    assert "train.py:7:23: acme-client" in tool("check", repo, env=env).stdout
    assert tool("apply", repo, env=env).returncode == 0
    assert (repo / "train.py").read_text() == BEFORE.replace("Client", "LazyClient")
    assert git(repo, "log", "-1", "--format=%s") == "Connect to acme lazily in train.py"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import ast", "import absent", "fails to load: ModuleNotFoundError"),
        ("RULE = Rule(", "RULE = dict(", "is not a Rule"),
        ('name="acme-client"', 'name="main-guard"', "two installed rules are named main-guard"),
    ],
)
def test_a_faulty_one_gives_one_message(installed, tmp_path, old, new, message):
    # Bytecode from the same second would pass for that of a source of the same size.
    stale = shutil.ignore_patterns("__pycache__")
    site = shutil.copytree(installed, tmp_path / "site", ignore=stale)
    write_files(site, {"acme_rules.py": RULE_CODE.replace(old, new)})
    repo = make_repo(tmp_path / "repo", BEFORE)
    done = tool("apply", repo, env={"PYTHONPATH": str(site)})
    [line] = done.stderr.splitlines()
    assert done.returncode == 2
    assert message in line
    assert git(repo, "branch") == "* main"
    assert git(repo, "status", "--porcelain") == ""
