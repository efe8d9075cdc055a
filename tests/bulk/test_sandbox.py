"""The child processes of `bulk`, without git, so that these run on any system."""

import contextlib
import os
import time

import pytest

from fixit_pickle.bulk.failure import Failure
from fixit_pickle.bulk.sandbox import Sandbox
from support.lab import has_ended


def test_every_byte_comes_back_and_a_crash_costs_one_call():
    data = bytes(range(256)) * 1000
    with contextlib.closing(Sandbox(120)) as sandbox:
        with pytest.raises(Failure, match="crashed: exit status 7"):
            sandbox.call(os._exit, 7)
        assert sandbox.call(bytes, data) == data
        child = sandbox.call(os.getpid)
    assert has_ended(child)


def test_a_hang_is_stopped():
    with contextlib.closing(Sandbox(1)) as sandbox, pytest.raises(Failure, match="stopped after"):
        sandbox.call(time.sleep, 600)
