"""What fails under spawn without a pickling error."""

from fixit_pickle.engine.rule import Rule

from .find import check

RULE = Rule(
    name="spawn-hazard",
    summary="Give spawned workers the globals, settings and notebook code that forked ones had.",
    subject="Give workers what the parent sees",
    order=80,
    check=check,
    errors=(
        "NameError: name 'args' is not defined",
        "ValueError: cannot find context for 'fork'",
        "AttributeError: Can't get attribute 'MyDataset' on <module '__main__' (built-in)>",
        "OverflowError: cannot serialize a bytes object larger than 4 GiB",
    ),
    before="""\
from multiprocessing import Pool


def pad(text):
    return text.ljust(WIDTH)


if __name__ == "__main__":
    WIDTH = 8
    with Pool(2) as pool:
        print(pool.map(pad, ["a", "b"]))
""",
    after="""\
from multiprocessing import Pool
from worker_state import inherit

# Spawned workers get this from the parent, as forked ones do.
inherit(globals(), "WIDTH")


def pad(text):
    return text.ljust(WIDTH)


if __name__ == "__main__":
    WIDTH = 8
    with Pool(2) as pool:
        print(pool.map(pad, ["a", "b"]))
""",
)
