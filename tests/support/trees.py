"""Run the tool, in this process, on a few files given as text."""

import contextlib
import tempfile
import textwrap
from pathlib import Path

from fixit_pickle.analysis.project import Project
from fixit_pickle.engine import plan
from fixit_pickle.source.settings import Settings
from fixit_pickle.source.tree import SourceTree, read_file


def as_files(files):
    """One string stands for `train.py`. Text is dedented; bytes are taken as they are."""
    files = {"train.py": files} if isinstance(files, str | bytes) else files
    return {
        name: text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n")
        for name, text in files.items()
    }


def write_files(root, files):
    for name, text in as_files(files).items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(root)


@contextlib.contextmanager
def temporary_tree(files):
    with tempfile.TemporaryDirectory() as folder:
        yield write_files(folder, files)


def project_of(files, **settings):
    sources = [read_file(name, text.encode()) for name, text in as_files(files).items()]
    return Project.of(SourceTree(Path("repo"), sources, [], [], [], {}), Settings(**settings))


def findings(files, *rules, **settings):
    with temporary_tree(files) as root:
        return list(plan.check(root, Settings(select=rules, **settings)).findings)


def rewrite(files, *rules, **settings):
    """Every file after `apply`, which must be idempotent."""
    chosen = Settings(select=rules, **settings)
    with temporary_tree(files) as root:
        after = plan.make_plan(root, chosen).after
        write_files(root, after)
        assert not plan.make_plan(root, chosen).commits, "a second apply changes more"
    return as_files(files) | {name: data.decode() for name, data in after.items()}


def assert_untouched(files, *rules, **settings):
    assert findings(files, *rules, **settings) == []


def assert_declined(files, rule, because):
    """Nothing changes, and a finding's advice has the given words."""
    found = findings(files, rule)
    advice = [each.advice for each in found if not each.fixable]
    assert any(because in each for each in advice), advice
    assert rewrite(files, rule) == as_files(files)
