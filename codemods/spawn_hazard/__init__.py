"""What fails under spawn without a pickling error."""

from collections.abc import Iterator

from fixit_pickle.analysis.project import Project
from fixit_pickle.engine.rule import Finding, Rule

from .copies import identity_tests, memory_maps
from .stale_globals import stale_globals
from .start_methods import forced_start_methods
from .unimportable import unimportable_code


def check(project: Project) -> Iterator[Finding]:
    yield from stale_globals(project)
    yield from forced_start_methods(project)
    yield from unimportable_code(project)
    yield from memory_maps(project)
    yield from identity_tests(project)


RULE = Rule(
    name="spawn-hazard",
    summary="Find what fails under spawn without a pickling error, such as a stale global.",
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


def pad(text):
    return text.ljust(WIDTH)


WIDTH = 8

if __name__ == "__main__":
    with Pool(2) as pool:
        print(pool.map(pad, ["a", "b"]))
""",
)
