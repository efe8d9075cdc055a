"""A worker's import must not repeat what an imported file does to the disk."""

import pytest

from support.programs import assert_repaired, output_of
from support.trees import assert_declined, assert_untouched
from support.workers import guarded

RULE = "main-guard"
TOP = """
import glob, config
def write(name):
    open(f"{config.OUT}/{name}", "w").close()
"""
MAIN = "in_worker(write, 'a')\nin_worker(write, 'b')\nprint(sorted(glob.glob('out*/*')))"


def program(config):
    return guarded(TOP, MAIN, config=f"import logging, os, shutil\nOUT = 'out'\n{config}\n")


@pytest.mark.parametrize(
    "config",
    [
        "os.makedirs(OUT)",
        "if os.path.isdir(OUT):\n    shutil.rmtree(OUT)\nos.makedirs(OUT, exist_ok=True)",
        "def reset(path):\n    shutil.rmtree(path, True)\n    os.mkdir(path)\nreset(OUT)",
        "for path in [OUT]:\n    os.mkdir(path)",
        "while os.path.exists(OUT):\n    OUT += '1'\nos.makedirs(OUT)",
    ],
)
def test_it_runs_once(config):
    files = program(config)
    after = assert_repaired(files)
    assert output_of(after, "forkserver") == output_of(files, "fork")


@pytest.mark.parametrize(
    "config",
    [
        "log = open('a.log', 'w')\ndef say():\n    log.write('a')",
        "logging.basicConfig(filename='a.log', filemode='w')",
        "made = []\nfor path in [OUT]:\n    os.mkdir(path)\n    made.append(path)",
        "paths = {}\ndef make_dir(path):\n    os.mkdir(path)\n    paths[0] = path\nmake_dir(OUT)",
        "logging.root.addHandler(logging.FileHandler('a.log', 'w'))",
    ],
)
def test_reports_what_workers_need_too(config):
    assert_declined(program(config), RULE, "Workers need what it makes")


@pytest.mark.parametrize(
    "config",
    [
        "os.makedirs(OUT, exist_ok=True)",
        "if not os.path.isdir(OUT):\n    os.mkdir(OUT)",
        "if __name__ == '__main__':\n    shutil.rmtree(OUT)",
    ],
)
def test_what_may_be_repeated_stays(config):
    assert_untouched(program(config), RULE)


def test_an_import_that_workers_skip_stays():
    top = "import os\nif not os.path.exists('out'):\n    import prepare\n"
    assert_untouched(guarded(top, "in_worker(id, 1)", prepare="import os\nos.mkdir('out')\n"), RULE)
