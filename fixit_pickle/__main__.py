"""The entry point, of the `fixit-pickle` command and of `python -m fixit_pickle` alike."""

# These are built in, or loaded before any program starts, so none can be the repository's.
import gc
import os
import sys

_ALLOCATIONS_PER_COLLECTION = 200_000


def main() -> None:
    _drop_current_folder_from_path()
    # Imports and syntax trees make many objects that all live to the end: look at them seldom.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    from .cli import main as run

    run()


def _drop_current_folder_from_path() -> None:
    """`python -m` and `PYTHONPATH=.` put it first, where a `git.py` would pass for GitPython."""
    try:
        here = os.path.realpath(os.getcwd())
    except OSError:
        return
    if here != os.path.dirname(os.path.dirname(os.path.realpath(__file__))):
        sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]


if __name__ == "__main__":
    main()
