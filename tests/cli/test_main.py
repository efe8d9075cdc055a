"""What every subcommand shares, through the installed command."""

import os
import subprocess
import sys
from importlib.metadata import version
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import typer.core
from typer.testing import CliRunner

from fixit_pickle import cli
from fixit_pickle.engine import targets
from support.commands import COMMAND, tool
from support.trees import write_files

PLAIN = {"NO_COLOR": None, "FORCE_COLOR": None, "TERM": "xterm"}


def on_a_terminal(*args, **env):
    ours, theirs = pytest.importorskip("pty", exc_type=ImportError).openpty()
    merged = {k: v for k, v in {**os.environ, **PLAIN, **env}.items() if v is not None}
    subprocess.run([COMMAND, *args], stdout=theirs, env=merged, check=True)
    try:
        return os.read(ours, 4096).decode()
    finally:
        os.close(ours)
        os.close(theirs)


def test_version():
    expected = f"fixit-pickle {version('fixit-pickle')}\n"
    assert tool("--version").stdout == expected
    module = [sys.executable, "-m", "fixit_pickle", "-V"]
    assert subprocess.check_output(module, text=True) == expected


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_help_has_an_example(name):
    printed = CliRunner().invoke(cli.build_app(), [name, "--help"]).output
    assert f"fixit-pickle {name}" in printed.partition("Example")[2]


def test_colour():
    assert "\x1b[" in on_a_terminal("rules")
    assert "\x1b[" not in on_a_terminal("rules", NO_COLOR="1")
    assert "\x1b[" not in on_a_terminal("rules", TERM="dumb")
    assert "\x1b[" not in tool("rules", env=PLAIN).stdout
    assert "\x1b[" in tool("rules", env={**PLAIN, "FORCE_COLOR": "1"}).stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("che", "check"),
        ("rules main", "main-guard"),
        ("check --format sa", "sarif"),
        ("diff --select main-guard,la", "main-guard,lazy-handle"),
    ],
)
def test_shell_completion(typed, offered):
    env = {
        "_FIXIT_PICKLE_COMPLETE": "complete_bash",
        "COMP_WORDS": f"fixit-pickle {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert tool(env=env).stdout.split() == [offered]


@pytest.mark.parametrize("args", [["rules"], ["--help"], ["check", "--format", "json"]])
def test_a_closed_pipe_changes_nothing(args, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([COMMAND, *args], stdout=writing, stderr=subprocess.PIPE, cwd=tmp_path)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([COMMAND, "rules"], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.strip()) == (2, b"error: No space left on device")


@pytest.mark.parametrize("typed", ["*.py", "~", "$PATH"])
def test_arguments_stay_as_typed_on_windows(tmp_path, monkeypatch, capsys, typed):
    monkeypatch.chdir(write_files(tmp_path, ""))
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["fixit-pickle", "rules", typed])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(cli, "gc", Mock())
    with pytest.raises(SystemExit):
        cli.main()
    assert f"unknown rule {typed!r}" in capsys.readouterr().err


@pytest.mark.parametrize("debug", ["", "1"])
def test_an_internal_error_is_one_message(monkeypatch, capsys, debug):
    monkeypatch.setattr(targets, "check_paths", lambda *args: [][0])
    monkeypatch.setattr(sys, "argv", ["fixit-pickle", "check"])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(cli, "gc", Mock())
    monkeypatch.setenv("FIXIT_PICKLE_DEBUG", debug)
    with pytest.raises(SystemExit) as stopped:
        cli.main()
    *before, message = capsys.readouterr().err.splitlines()
    assert stopped.value.code == 2
    assert message.startswith("error: internal error: IndexError: list index out of range (")
    assert bool(before) == bool(debug)


@pytest.mark.parametrize(
    ("args", "unwanted"),
    [
        (["--help"], {"fixit_pickle.engine", "fixit_pickle.api", "importlib.metadata"}),
        (["check"], {"fixit_pickle.vcs", "fixit_pickle.api"}),
    ],
)
def test_start_up_imports_nothing_heavy(args, unwanted, tmp_path):
    write_files(tmp_path, "import torch\n")
    log = tool(*args, cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert imported & {"libcst", "git", "rich", "pathspec", "github", "dask", *unwanted} == set()
