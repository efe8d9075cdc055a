"""benchmarks/compare.py, on the real tool and on stand-ins that print prepared answers."""

import difflib
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.corpus import CORPUS
from support.trees import write_files

pytestmark = pytest.mark.skipif(not hasattr(os, "wait4"), reason="the script times with os.wait4")
SCRIPT = Path(__file__).parents[1] / "benchmarks" / "compare.py"
ORIGINAL = {"a.py": "a = 1\n", "b.py": "b = 1\n", "c d.py": "c = 1\n", "e.py": "e = 1\n"}
STAND_IN = """
import json, pathlib, sys
answers = pathlib.Path(sys.argv[1])
with answers.with_suffix(".log").open("a") as log:
    print(pathlib.Path.cwd().name, file=log)
sys.stdout.write(json.loads(answers.read_text())[sys.argv[2]])
"""
# Builds a wheel without a package index.
BACKEND = """
import zipfile

def build_wheel(folder, *args, **kwargs):
    with zipfile.ZipFile(f"{folder}/toy-1-py3-none-any.whl", "w") as wheel:
        wheel.write("toy.py")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\\nName: toy\\nVersion: 1",
            "WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true",
            "RECORD": "",
            "entry_points.txt": "[console_scripts]\\nfixit-pickle = toy:main",
        }.items():
            wheel.writestr(f"toy-1.dist-info/{name}", text)
    return "toy-1-py3-none-any.whl"
"""


@pytest.fixture
def clones(tmp_path):
    return write_files(tmp_path / "clones" / "one", ORIGINAL).parent


def finding(line, rule="toy", message="fault", advice=None):
    place = {"path": "a.py", "line": line, "column": 1}
    return {"rule": rule, **place, "message": message, "fixable": not advice, "advice": advice}


def stand_in(path, findings=(), edits=(), skipped=()):
    skipped = [{"path": name, "reason": "too deep"} for name in skipped]
    patch = "".join(
        line
        for name, text in dict(edits).items()
        for line in difflib.unified_diff([ORIGINAL[name]], [text], f"a/{name}\t", f"b/{name}\t")
    )
    report = json.dumps({"findings": findings, "skipped": skipped})
    path.write_text(json.dumps({"check": report, "diff": patch}))
    return shlex.join([sys.executable, "-c", STAND_IN, str(path)])


def compare(*arguments, script=SCRIPT):
    return subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_findings_that_came_went_or_changed(tmp_path, clones):
    old = [finding(1), finding(2), finding(3), finding(4, advice="no"), finding(5)]
    new = [finding(1), finding(3, advice="do it by hand"), finding(4), finding(5, message="flaw")]
    done = compare(
        stand_in(tmp_path / "old", old, skipped=["b.py"]),
        stand_in(tmp_path / "new", [*new, finding(6, "other")], skipped=["e.py"]),
        clones,
    )
    assert done.returncode == 1
    assert done.stdout.split("\n\n")[0].splitlines()[1:] == [
        "went: toy a.py:2",
        "    - fault (fixable)",
        "now declined: toy a.py:3",
        "    - fault (fixable)",
        "    + fault (declined: do it by hand)",
        "now fixable: toy a.py:4",
        "    - fault (declined: no)",
        "    + fault (fixable)",
        "reworded: toy a.py:5",
        "    - fault (fixable)",
        "    + flaw (fixable)",
        "came: other a.py:6",
        "    + fault (fixable)",
        "now skipped: e.py: too deep",
        "now read: b.py",
    ]
    assert "| toy | 5 | 4 | 4 | 3 | 0 | 1 | 1 | 1 | 1 |" in done.stdout
    assert "| all | 5 | 5 | 4 | 4 | 1 | 1 | 1 | 1 | 1 |" in done.stdout


def test_edits_that_came_went_or_changed(tmp_path, clones):
    old = {"a.py": "a = 2\n", "b.py": "b = 2\n", "e.py": "e = 2\n"}
    new = {"b.py": "b = 3\n", "c d.py": "c = 3\n", "e.py": "e = 2\n"}
    tools = stand_in(tmp_path / "old", edits=old), stand_in(tmp_path / "new", edits=new)
    printed = compare(*tools, clones).stdout
    assert [line.strip() for line in printed.splitlines() if "=" in line or "edit" in line][1:] == [
        *("edit went: a.py", "-a = 1", "+a = 2"),
        *("edit changed: b.py", "-b = 2", "+b = 3"),
        *("edit came: c d.py", "-c = 1", "+c = 3"),
    ]
    assert "Edited files: 1 came, 1 went, 1 changed" in printed


@pytest.mark.parametrize(
    ("code", "shown"),
    [("1 / 0", "exit 1: ZeroDivisionError"), ("exit(2)", "exit 2"), ("", "printed no report")],
)
def test_a_crash_is_not_a_lost_finding(tmp_path, clones, code, shown):
    old = stand_in(tmp_path / "old", [finding(1)])
    done = compare(old, shlex.join([sys.executable, "-c", code]), clones)
    assert done.returncode == 1
    assert f"new crashed: check: {shown}" in done.stdout
    assert "went: " not in done.stdout


def test_only_the_old_version_is_cached_and_only_for_an_unchanged_clone(tmp_path, clones):
    write_files(clones / "two", ORIGINAL)
    tools = stand_in(tmp_path / "old", [finding(1)]), stand_in(tmp_path / "new")
    arguments = [*tools, clones, "--cache", tmp_path / "cache", "--jobs", "2"]
    compare(*arguments)
    write_files(clones / "two", {"a.py": "a = 22\n"})
    assert compare(*arguments).stdout.count("went: toy") == 2
    assert sorted((tmp_path / "old.log").read_text().split()) == ["one"] * 2 + ["two"] * 4
    assert len((tmp_path / "new.log").read_text().split()) == 8


def test_the_real_tool_agrees_with_itself_and_leaves_the_clones_alone(clones):
    shutil.copytree(CORPUS / "lambda-collate-and-worker-init" / "repo", clones / "real")
    before, tool = contents(clones), shlex.join([sys.executable, "-m", "fixit_pickle"])
    done = compare(tool, tool, clones, "--only", "r*")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| local-callable |" in done.stdout
    assert "0 of 1 repositories differ" in done.stdout
    assert contents(clones) == before


def test_a_revision_is_installed_as_it_was_committed(tmp_path, clones):
    report = json.dumps({"findings": [finding(1)], "skipped": []})
    files = {
        "pyproject.toml": "[build-system]\nrequires=[]\nbuild-backend='b'\nbackend-path=['.']",
        "b.py": BACKEND,
        "toy.py": f"import sys\ndef main():\n    print({report!r} * ('check' in sys.argv), end='')",
        "benchmarks/compare.py": SCRIPT.read_text(),
    }
    project = write_files(tmp_path / "project", files)
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=0"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Original"]):
        subprocess.run([*git, *arguments], cwd=project, check=True, capture_output=True)
    (project / "toy.py").unlink()
    new = stand_in(tmp_path / "new")
    done = compare("HEAD", new, clones, script=project / "benchmarks/compare.py")
    assert "went: toy a.py:1" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [([], "neither a revision nor a command"), (["--only", "x*"], "no folder")],
)
def test_bad_arguments(clones, arguments, shown):
    done = compare("no-such-version", "no-such-version", clones, *arguments)
    assert done.returncode == 2
    assert shown in done.stderr
