"""An lmdb environment inside torchvision's LSUN."""

import pytest

from support.handles import RULE, data_files, program
from support.programs import ProgramFailed, output_of
from support.trees import assert_untouched, rewrite

# Added only to run the program: the tool must take it for a library.
LIBRARY = {
    "torchvision/__init__.py": "",
    "torchvision/datasets.py": """
        class LSUN:
            def __init__(self, root, readonly=True):
                import lmdb

                self.env = lmdb.open(root, max_readers=1, readonly=readonly, lock=False)

            def __getitem__(self, i):
                return self.env.begin().get(b"%d" % i), self.env.flags()["lock"]
    """,
}


def run(files, method):
    return output_of(files | LIBRARY | data_files(), method)


@pytest.mark.parametrize(
    ("code", "build"),
    [
        ("from torchvision import datasets\n", "datasets.LSUN('db')"),
        (
            "from torchvision.datasets import LSUN\n\n\nclass Rooms(LSUN):\n    pass\n",
            "Rooms('db')",
        ),
    ],
)
def test_workers_open_the_database_again(code, build):
    files = program(code, build)
    assert run(rewrite(files, RULE), "spawn") == run(files, "fork")


def test_a_writable_environment_is_refused_when_it_is_sent():
    files = program("from torchvision import datasets\n", "datasets.LSUN('db', False)")
    with pytest.raises(ProgramFailed, match="writable lmdb"):
        run(rewrite(files, RULE), "spawn")


@pytest.mark.parametrize(
    "choice",
    [
        "if name == 'lsun':\n        return datasets.LSUN('db')\n    return 'ab'",
        "return datasets.LSUN('db') if name == 'lsun' else 'ab'",
    ],
)
def test_lmdb_is_needed_only_if_lsun_is_chosen(choice):
    code = "import sys\nfrom torchvision import datasets\n\nsys.modules['lmdb'] = None\n\n\n"
    after = rewrite(program(f"{code}def build(name='text'):\n    {choice}\n"), RULE)
    assert "_send_lmdb_by_path()" in after["train.py"]
    assert run(after, "spawn") == "['b', 'a']\n" * 2


def test_a_reducer_of_the_users_own_is_enough():
    code = "import copyreg, lmdb\nfrom torchvision import datasets\n\n"
    code += "copyreg.pickle(lmdb.Environment, print)\n"
    assert_untouched(program(code, "datasets.LSUN('db')"), RULE)
