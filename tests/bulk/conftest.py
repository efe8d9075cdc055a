import os

import pytest

from support.commands import GIT_ENV, require_git
from support.fake_github import TOKEN, FakeGitHub
from support.lab import PLUGIN, Lab


@pytest.fixture
def github(tmp_path, monkeypatch):
    """Also keeps the real GitHub, and the user's token and git settings, out of reach."""
    fake = FakeGitHub(tmp_path / "server")
    own = {"GITHUB_API_URL": fake.url, "GITHUB_TOKEN": TOKEN, "GIT_ALLOW_PROTOCOL": "file:http"}
    for name, value in (GIT_ENV | own | {"no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("GH_TOKEN", raising=False)
    yield fake
    fake.close()


@pytest.fixture
def lab(tmp_path, github, monkeypatch):
    require_git()
    monkeypatch.setenv("PYTHONPATH", str(PLUGIN), prepend=os.pathsep)
    monkeypatch.setenv("PROBE_MARK", str(tmp_path / "mark"))
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path, github)
