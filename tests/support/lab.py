"""An organisation's repositories, and runs of `bulk` on them."""

import json
import time
from pathlib import Path

import psutil

from fixit_pickle.bulk.job import Recipe
from fixit_pickle.bulk.pacing import Clock
from fixit_pickle.bulk.run import Options, run
from fixit_pickle.bulk.server import Server

from .commands import git, make_repo
from .trees import write_files

BRANCH = "fixit-pickle/rewrites"
PLUGIN = Path(__file__).with_name("bulk_plugin")
OLD = "x = OLD\n"


class Lab:
    def __init__(self, root, github):
        self.root, self.github = root, github
        self.remotes, self.work = github.root / "lab", root / "work"

    def add(self, name, files=OLD, **fields):
        """A bare repository, which is also `lab/name` on the fake GitHub."""
        bare = self.github.add(f"lab/{name}", **fields)
        git(self.root, "init", "-q", "--bare", "-b", "main", bare)
        if files:
            git(make_repo(self.root / "authors" / name, files), "push", "-q", bare, "main")
        return bare

    def commit(self, name, branch, files, *options):
        """As a maintainer would."""
        copy, bare = self.root / "authors" / name, self.remotes / f"{name}.git"
        git(copy, "fetch", "-q", bare, branch)
        git(copy, "checkout", "-q", "--detach", "FETCH_HEAD")
        git(write_files(copy, files), "add", "-A")
        git(copy, "commit", "-q", *options or ("-m", "By a person"))
        git(copy, "push", "-q", "-f", bare, f"HEAD:refs/heads/{branch}")
        return git(copy, "rev-parse", "HEAD")

    def tip(self, name, branch=BRANCH):
        bare = self.remotes / f"{name}.git"
        return git(bare, "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def run(self, *sources, recipe=None, **options):
        """In this process, on the fake clock. Returns the report's entries by short name."""
        server, clock = Server.at(self.github.url), self.github.clock
        recipe = {"branch": BRANCH, "select": ("probe",)} | (recipe or {})
        options = {"workdir": self.work, "report": self.root / "report", "jobs": 1} | options
        run(
            Options(
                sources=[str(source) for source in sources or [self.remotes]],
                server=server,
                recipe=Recipe(trusted_server=server.git_url, **recipe),
                **options,
            ),
            Clock(clock.now, clock.sleep),
        )
        return entries_in(options["report"])


def entries_in(report):
    repos = json.loads((report / "report.json").read_text())["repos"]
    return {entry["name"].removeprefix("lab/"): entry for entry in repos}


def column(entries, key):
    return {name: entry[key] for name, entry in entries.items()}


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
