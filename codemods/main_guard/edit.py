"""Put the work under its guards."""

import ast

from fixit_pickle.analysis.flow.placement import Home
from fixit_pickle.analysis.syntax.layout import blank_lines_above, neighbour, starts_line
from fixit_pickle.analysis.syntax.nodes import DEFINITIONS, block_of, parent
from fixit_pickle.editing.editor import Editor
from fixit_pickle.engine.rule import Unsafe

from ..carrying.decide import Handover
from ..carrying.edit import hand_over, helper_function
from .grouping import Guard, Run, is_plain_guard


def add_guards(groups: list[Guard], handover: Handover, editor: Editor) -> None:
    runs = [run for group in groups for run in (*group.sunk, group.home)]
    for run in runs:
        if not starts_line(block_of(run[0])[0]):
            raise Unsafe(f"give the statement on line {run[0].lineno} a line of its own")
    edges = dict.fromkeys(each for run in runs for each in (run[0], neighbour(run[-1], 1)))
    joined = [each for each in edges if each and not starts_line(each)]
    # The next round finds whole lines, and guards them.
    for statement in joined:
        editor.file(statement).split_line(statement)
    for run, sunk in () if joined else _joined_to_guards(groups):
        file, above = editor.file(run[0]), neighbour(run[0], -1)
        if above and isinstance(parent(above), ast.Module) and not is_plain_guard(run[0]):
            file.space(
                run[0], 1 + isinstance(above, DEFINITIONS) if not blank_lines_above(run[0]) else 0
            )
        file.guard(run, sunk)
    if not joined:
        hand_over(handover, editor)


def run_in_parent(
    statement: ast.stmt, home: Home | None, handover: Handover, editor: Editor
) -> None:
    following = neighbour(statement, 1)
    if not starts_line(statement) or (following and not starts_line(following)):
        raise Unsafe(f"give the statement on line {statement.lineno} a line of its own")
    function = helper_function(home, "in_parent", statement, editor)
    editor.file(statement).guard([statement], test=f"{function}()")
    hand_over(handover, editor)


def _joined_to_guards(groups: list[Guard]) -> list[tuple[Run, list[Run]]]:
    """Work joins a guard that it touches, the one above it first."""
    found: list[tuple[Run, list[Run]]] = []
    for sunk, run in groups:
        above, below = neighbour(run[0], -1), neighbour(run[-1], 1)
        if found and not sunk and found[-1][0][-1] is above and is_plain_guard(above):
            found[-1][0].extend(run)
        elif above and is_plain_guard(above):
            found.append(([above, *run], sunk))
        else:
            joins = below and is_plain_guard(below) and not is_plain_guard(run[0])
            found.append(([*run, below] if below and joins else [*run], sunk))
    return found
