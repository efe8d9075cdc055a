"""A name that an edit adds to a module must not change what other code finds there."""

import pytest

from support.programs import assert_repaired
from support.trees import assert_declined
from support.workers import guarded

RULE = "local-callable"
OPS = "def scale(by):\n    return lambda x: x * by\n"


def listing(code, **others):
    main = f"{code}\nin_worker(ops.scale(2), 1)"
    return guarded("import argparse, inspect, ops\n", main, **{"ops": OPS} | others)


@pytest.mark.parametrize(
    "code",
    [
        "print(len(inspect.getmembers(ops, inspect.isfunction)))",
        "print([n for n in ops.__dict__ if not n.startswith('__') and callable(vars(ops)[n])])",
        "for name in dir(ops):\n    if callable(getattr(ops, name)):\n        print(name)",
    ],
)
def test_no_function_is_added_where_all_are_taken(code):
    assert_declined(listing(code), RULE, "would find `_scale`")


@pytest.mark.parametrize(
    "code",
    [
        "print([n for n, v in vars(ops).items() if callable(v) and n[0] != '_'], flush=True)",
        "print([n for n, v in vars(ops).items() if callable(v) and 'sc' in n[:2]], flush=True)",
        "print(inspect.getmembers(ops, inspect.isclass), flush=True)",
        "names = [n for n, v in vars(ops).items() if callable(v)]\n"
        "argparse.ArgumentParser().add_argument('--op', choices=names)",
    ],
)
def test_a_search_that_passes_over_the_new_names_is_no_obstacle(code):
    assert_repaired(listing(code), RULE)


def test_a_new_import_hides_nothing_behind_a_star_import():
    files = guarded(
        "from masks import *\nfrom ops import *\n",
        "in_worker(scale(2), partial(8) + functools)",
        masks="functools = 1\ndef partial(x):\n    return x // 2\n",
        ops=OPS,
    )
    assert_repaired(files, RULE)
