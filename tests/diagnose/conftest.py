import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--whole-corpus", action="store_true", help="verify and explain every repairable case"
    )


@pytest.fixture(autouse=True)
def _one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def state(monkeypatch, tmp_path_factory):
    """Where `verify` keeps files."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder
