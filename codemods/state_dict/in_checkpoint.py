"""Put the objects back into the loaded dict, so that the code after the load stays as it is.

For an entry that is read several times, or not into a variable of its own.
"""

import ast
from collections.abc import Callable
from dataclasses import replace

from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import parent
from fixit_pickle.analysis.syntax.scopes import module_of, scope_of
from fixit_pickle.editing.text import stands_alone

from .groups import Group, Read
from .loads import usage_of
from .modes import mode_to_set
from .objects import Decline
from .pairing import Pairing
from .recipes import Recipe
from .restoring import Restoration, Restorer
from .saves import Entry


def checkpoint_variable(pairing: Pairing, group: Group, reads: list[Read]) -> ast.Name | None:
    """The variable of `checkpoint = torch.load(...)`, if it always has what the reads take."""
    loads = {load for read in reads for load in read.loads}
    calls = {load.nodes[-1] for load in loads}
    call = next(iter(calls))
    statement = parent(call)
    if len(calls) > 1 or not isinstance(statement, ast.Assign) or scope_of(call).is_class:
        return None
    if any(load.nodes[-1] is call and load not in loads for load in pairing.loads):
        return None
    keys = {read.keys for read in reads}
    if not all(len(each) == 1 and str(each[0]).isidentifier() for each in keys):
        return None
    for pair in (pair for load in loads for pair in pairing.pairs_of[load]):
        if not keys <= {entry.keys for entry in pair.save.entries if _is_always_there(entry)}:
            return None
    for read in (each for each in group.reads if each not in reads and each.keys in keys):
        if loads & set(read.loads) and (read.usage.state_loads or read.usage.as_data):
            return None
    target = statement.targets[0]
    is_plain = len(statement.targets) == 1 and stands_alone(module_of(call).source, statement)
    return target if is_plain and isinstance(target, ast.Name) else None


def _is_always_there(entry: Entry) -> bool:
    """Not added to the dict later, perhaps under a condition."""
    return not entry.may_be_none and not isinstance(parent(entry.node), ast.Assign)


class InCheckpoint(Restorer):
    """Stands for all the reads of one entry."""

    def __init__(
        self,
        project: Project,
        reads: list[Read],
        find_recipes: Callable[[list[Entry]], list[Recipe]],
        earlier: list[Restoration],
        together: list[Read],
        variable: ast.Name,
    ) -> None:
        usage = usage_of(project, [read.node for read in reads])
        super().__init__(project, replace(reads[0], usage=usage), find_recipes, earlier, together)
        self.reads, self.variable = reads, variable
        self.node, self.target = reads[0].loads[0].nodes[-1], variable
        self.wrappers = self.built[0].wrappers
        self.prefixes = {core.prefix for core in self.built}

    def restoration(self) -> Restoration:
        name = f"{self.variable.id}[{self.read.keys[0]!r}]"
        refusal = Decline("it is built in several ways")
        for recipe in self.recipes:
            try:
                found = self._rebuilt(recipe, self.variable, name, name)
            except Decline as each:
                refusal = each
            else:
                return replace(found, is_in_checkpoint=True)
        raise refusal

    def _follows(self, other: Restoration) -> bool:
        return True

    def _mode(self, recipe: Recipe, reused: Recipe | None) -> str | None:
        modes = [mode_to_set(self.project, recipe, read, reused) for read in self.reads]
        return next(filter(None, modes), None)
