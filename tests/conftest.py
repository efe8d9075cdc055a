import multiprocessing
import signal

import pytest

pytest.register_assert_rewrite("support")
# As on the systems of the tool's users.
multiprocessing.set_start_method("spawn", force=True)
# A shell ignores Ctrl-C in background jobs, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--update-corpus", action="store_true", help="rewrite each expected.diff")
    parser.addoption("--growth-seed", default="0", help="other draws for test_monotonic.py")
