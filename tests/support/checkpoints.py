"""Prove a checkpoint migration by running it, on new files and on files of the original code."""

from .programs import run_python
from .trees import as_files, findings, rewrite, temporary_tree, write_files

RULE = "state-dict"
# How torch behaved before 2.6, and how it does by default since.
ANY_PICKLE, WEIGHTS_ONLY = "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "TORCH_FORCE_WEIGHTS_ONLY_LOAD"
AS_WRITTEN = "TORCH_LOADS_AS_WRITTEN"


def printed_by(*steps):
    """Each step is (files, command, torch's environment switch); all share one folder."""
    outputs = []
    with temporary_tree({}) as root:
        # A seed for each step: an unseeded run must not repeat the one before it.
        for seed, (files, command, variable) in enumerate(steps, 100):
            write_files(root, files)
            outputs.append(
                run_python(f"{variable}=1 {command}", root, "fork", warm=True, seed=seed)
            )
    return outputs


def assert_migrated(files, *run):
    """The same output from new files, which hold only weights, and from the first run's old one."""
    before, after = as_files(files), rewrite(files, RULE)
    assert findings(after, RULE) == []
    assert after != before
    expected = printed_by(*((before, command, ANY_PICKLE) for command in run))
    assert expected[-1].strip(), "the program prints nothing"
    assert printed_by(*((after, command, WEIGHTS_ONLY) for command in run)) == expected
    if len(run) > 1:
        later = ((after, command, ANY_PICKLE) for command in run[1:])
        assert printed_by((before, run[0], ANY_PICKLE), *later) == expected
    return after
