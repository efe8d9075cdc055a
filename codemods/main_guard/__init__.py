"""Put the work of a script under `if __name__ == "__main__":`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from fixit_pickle.analysis.flow.values import route
from fixit_pickle.analysis.project import Project
from fixit_pickle.engine.decision import decided
from fixit_pickle.engine.rule import Finding, Fix, Rule, Severity

from .find import ImportTimeFault, find_fault
from .imported import repeated_clean_ups

_DESCRIPTION = (
    'The work now runs under `if __name__ == "__main__":`, in the same order. Imports, '
    "definitions and what importers read stay outside."
)
_HANDED = " What workers need of that work is copied to each as it starts, by worker_state.py."


def check(project: Project) -> Iterator[Finding]:
    for module in project.startup.by_module.so_far:
        if fault := find_fault(project, module):
            found = decided(fault.node, fault.message, route(fault.step), partial(_fix, fault))
            yield replace(found, severity=Severity.ADVICE) if fault.is_only_costly else found
    yield from repeated_clean_ups(project)


def _fix(fault: ImportTimeFault) -> Fix:
    from .decide import divide
    from .edit import add_guards
    from .grouping import group_work

    guarded, handover = divide(fault)
    edit = partial(add_guards, group_work(fault.script, guarded), handover)
    return Fix(_DESCRIPTION + _HANDED * bool(handover), edit)


RULE = Rule(
    name="main-guard",
    summary="Guard a script that starts processes while it is being imported.",
    subject="Add a main guard",
    order=90,
    check=check,
    errors=(
        "RuntimeError: An attempt has been made to start a new process before the current process "
        "has finished its bootstrapping phase.",
        "RuntimeError: context has already been set",
        "RuntimeError: DataLoader worker (pid(s) 1234) exited unexpectedly",
        "BrokenPipeError: [Errno 32] Broken pipe",
    ),
    before="""\
from torch.utils.data import DataLoader

BATCH_SIZE = 2

loader = DataLoader(range(8), batch_size=BATCH_SIZE, num_workers=2)
for batch in loader:
    print(batch)
""",
    after="""\
from torch.utils.data import DataLoader

BATCH_SIZE = 2

if __name__ == "__main__":
    loader = DataLoader(range(8), batch_size=BATCH_SIZE, num_workers=2)
    for batch in loader:
        print(batch)
""",
)
