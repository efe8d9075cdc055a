import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--whole-corpus", action="store_true", help="verify and explain every repairable case"
    )


@pytest.fixture(autouse=True)
def _one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
