import multiprocessing

import pytest

pytest.register_assert_rewrite("support")
# As on the systems of the tool's users.
multiprocessing.set_start_method("spawn", force=True)


def pytest_addoption(parser):
    parser.addoption("--update-corpus", action="store_true", help="rewrite each expected.diff")
