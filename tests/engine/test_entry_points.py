import shutil
from importlib.metadata import entry_points

import pytest

from fixit_pickle.engine.entry_points import entry_points_of
from support.trees import write_files


def package(folder, target):
    entries = f"[other]\nx = y\n\n[acme.rules]\n# note\none={target}:A.b\n two = m \n[last]\nz = z"
    return {f"{folder}/entry_points.txt": entries, f"{folder}/METADATA": "Name: acme-rules\n"}


@pytest.mark.parametrize("zipped", [False, True])
def test_agrees_with_the_standard_library(tmp_path, monkeypatch, zipped):
    write_files(tmp_path / "old", package("Acme.Rules.egg-info", "old"))
    new = write_files(tmp_path / "new", package("acme_rules-2.0.dist-info", "new"))
    monkeypatch.syspath_prepend(tmp_path / "old")
    monkeypatch.syspath_prepend(shutil.make_archive(new, "zip", new) if zipped else new)
    assert entry_points_of("acme.rules") == [("one", "new:A.b"), ("two", "m")]
    for group in ("acme.rules", "console_scripts", "absent"):
        expected = {entry.name for entry in entry_points(group=group)}
        assert {name for name, _ in entry_points_of(group)} == expected
