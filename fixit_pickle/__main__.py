"""The entry point, of the `fixit-pickle` command and of `python -m fixit_pickle` alike."""

# Both are loaded before any program starts, so neither can be the repository's.
import os
import sys


def main() -> None:
    _drop_current_folder_from_path()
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
