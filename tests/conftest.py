import pytest

pytest.register_assert_rewrite("support")


def pytest_addoption(parser):
    parser.addoption("--update-corpus", action="store_true", help="rewrite each expected.diff")
