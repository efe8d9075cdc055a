"""The plan for one group of saves and loads. It is made whole, or declined with a reason."""

import ast
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import chain, permutations

from fixit_pickle.analysis.flow.values import Instance, origin
from fixit_pickle.analysis.library.checkpoints import LOAD, MODEL_WRAPPERS, Role
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import (
    ancestors,
    brief,
    call_of,
    dotted,
    last_name,
    parent,
    start,
)
from fixit_pickle.analysis.syntax.scopes import module_of, scope_of

from . import averages
from .chance import require_registered, require_repeatable
from .groups import Group, Read
from .history import Loss, builds_model
from .in_checkpoint import InCheckpoint, checkpoint_variable
from .loads import Load, nodes_at, usage_of
from .objects import Decline, class_name, class_of, cores_of, role_of, where
from .pairing import Pairing, is_indexable
from .prefixes import keeps_prefix
from .recipes import Recipe, constructions, recipes_of
from .restoring import Restoration, Restorer, is_held, target_of
from .saves import Entry
from .timeline import noting

_ORDER = list(Role)
_SNAPSHOT_BREAKERS = ("step", "update", "load_state_dict")


@dataclass(eq=False)
class Migration:
    group: Group
    restorations: list[Restoration] = field(default_factory=list)
    # Reads that only ever give their `.state_dict()`.
    state_reads: list[Read] = field(default_factory=list)
    # Reads of a moving average, each with the code for its parameters.
    averages: dict[ast.expr, str | None] = field(default_factory=dict)
    # Loaded dicts, each with the keys of the averages that are put back into it.
    averages_in_checkpoint: dict[ast.Name, list[str]] = field(default_factory=dict)
    # A load expects the wrapper's prefix on the keys.
    keeps_prefix: bool = False


class Planner:
    def __init__(self, project: Project, pairing: Pairing) -> None:
        self.project, self.pairing = project, pairing

    def plan(self, group: Group) -> Migration:
        """Raises Decline."""
        migration = Migration(group)
        for entry in group.entries:
            self._require_editable(entry, group)
        for pair in group.pairs:
            self._require_visible(pair.load, [e for e in pair.save.entries if e in group.entries])
        reads = [read for read in group.reads if not self._takes_state_already(read)]
        if group.entries[0].role is Role.EMA:
            averages.require_plain(self.project, group)
            for together in _by_load(reads):
                self._restore_averages(migration, together)
            return migration
        migration.state_reads = [read for read in reads if read.usage.only_needs_state]
        objects = [read for read in reads if read not in migration.state_reads]
        migration.keeps_prefix = keeps_prefix(self.project, group, objects)
        for together in _by_load(objects):
            migration.restorations += self._restorations(group, together)
        for entry in group.entries:
            if not any(entry in read.entries for read in group.reads):
                self._require_nothing_dropped(entry)
        self._require_no_sharing(migration)
        migration.restorations = self._moved_into_helpers(migration.restorations)
        return migration

    def _restore_averages(self, migration: Migration, reads: list[Read]) -> None:
        parameters = {read.node: averages.parameters_at(self.project, read) for read in reads}
        try:
            self._require_single_reads(reads)
        except Decline:
            variable = checkpoint_variable(self.pairing, migration.group, reads)
            if not variable or any(parameters.values()):
                raise
            keys = dict.fromkeys(str(read.keys[0]) for read in reads)
            migration.averages_in_checkpoint[variable] = list(keys)
        else:
            migration.averages |= parameters

    def _restorations(self, group: Group, reads: list[Read]) -> list[Restoration]:
        """For the reads of one load: each where it stands, or else all of them at the load."""
        reads = sorted(reads, key=lambda read: (_ORDER.index(read.role), start(read.node)))
        found: list[Restoration] = []
        try:
            self._require_single_reads(reads)
            for read in reads:
                together = [each for each in reads if set(each.loads) & set(read.loads)]
                earlier = [each for each in found if each.read in together]
                found.append(self._restoration(read, earlier, together))
        except Decline as refusal:
            variable = checkpoint_variable(self.pairing, group, reads)
            if not variable:
                raise
            found = []
            try:
                for keys in dict.fromkeys(read.keys for read in reads):
                    same = [read for read in reads if read.keys == keys]
                    way = InCheckpoint(self.project, same, self._recipes, found, reads, variable)
                    found.append(way.restoration())
            except Decline:
                raise refusal from None
        return found

    def _require_editable(self, entry: Entry, group: Group) -> None:
        if entry.obstacle:
            raise Decline(entry.obstacle, entry.node)
        if entry.role is not group.entries[0].role and Role.EMA in (
            entry.role,
            group.entries[0].role,
        ):
            raise Decline("one load may read either a moving average or something else")
        if skipped := self.pairing.unreadable_reader(entry.save):
            raise Decline(
                f"{skipped.path} may load it too, and can't be rewritten ({skipped.reason})"
            )
        if module_of(entry.node).source.is_notebook:
            raise Decline("notebooks are not rewritten")
        known = {node for pair in group.pairs for node in self._origins(pair.load)}
        for core in entry.loaded:
            source = origin(core.value)
            if source and source not in known and not self._is_guarded(source):
                what = f"the object that is loaded at {where(source)}"
                raise Decline(f"it may be {what}, of which nothing is known", source)
            if core.wrappers and any(entry.prefixes):
                raise Decline("a resumed run would wrap it a second time", core.wrappers[0].node)
        if len(entry.prefixes) > 1 and any(self._has_namesake(c.value) for c in entry.built):
            raise Decline("it may or may not be wrapped, and has a `module` of its own")
        if entry.may_be_none or len(entry.prefixes) > 1:
            if not dotted(entry.node):
                raise Decline(f"`{brief(entry.node)}` is not always the same kind of object")
        self._require_fresh(entry)

    def _origins(self, load: Load) -> list[ast.expr]:
        """The expressions that the analysis may name as the source of a loaded object."""
        places = (e.keys for p in self.pairing.pairs if p.load is load for e in p.save.entries)
        return [load.node, *(n for keys in places for n in nodes_at(self.project, load, keys))]

    def _is_guarded(self, source: ast.AST) -> bool:
        """A load that was migrated earlier hands old files through, which hold the same class."""
        if not isinstance(source, ast.expr):
            return False
        usage = usage_of(self.project, [source])
        return usage.is_type_tested and bool(usage.state_loads)

    def _has_namesake(self, value: object) -> bool:
        if not isinstance(value, Instance):
            return False
        stores = self.project.attributes.all_stores(value)
        return any(store.name in MODEL_WRAPPERS.values() for store in stores)

    def _require_fresh(self, entry: Entry) -> None:
        """A dict that is saved later sees its objects change; a state_dict doesn't."""
        if not entry.containers or _is_copied(entry.node):
            return
        steps = [
            node
            for word in _SNAPSHOT_BREAKERS
            for node in self.project.references.attribute_loads(word)
            if call_of(node)
            and any(role_of(self.project, c.value) for c in cores_of(self.project, node.value))
        ]
        met = noting(self.project, steps, [entry.node]).before(*entry.save.moment)
        for node in met.nodes:
            if node is not entry.node:
                what = f"it is put into the checkpoint at {where(entry.node)}"
                raise Decline(f"{what}, and changes ({where(node)}) before that is written", node)

    def _require_visible(self, load: Load, entries: list[Entry]) -> None:
        """Every use of the object must be in sight, and in a file that can be rewritten."""
        project, call = self.project, load.node
        if not isinstance(call, ast.Call) or LOAD not in project.flow.names(call.func):
            raise Decline(f"`torch.load` is called indirectly at {where(call)}", call)
        for entry in entries:
            for depth in range(len(entry.keys)):
                usage = usage_of(project, nodes_at(project, load, entry.keys[:depth]))
                others = [*usage.unclear, *usage.as_data, *usage.items.get(None, ())]
                if isinstance(entry.keys[depth], str):
                    others = [n for n in others if n not in usage.unclear or not _lists_keys(n)]
                if others or not usage.is_complete:
                    node = others[0] if others else call
                    what = f"the checkpoint is used as a whole at {where(node)}"
                    raise Decline(
                        f"{what}, so not every use of the {entry.role.value} is known", node
                    )
            for node in nodes_at(project, load, entry.keys):
                if module_of(node).source.is_notebook and not usage_of(project, [node]).state_loads:
                    raise Decline(
                        f"the notebook {where(node)} loads it, and is not rewritten", node
                    )
                if scope_of(node).owner_of("dict") or scope_of(node).owner_of("isinstance"):
                    raise Decline(f"`dict` or `isinstance` is redefined at {where(node)}", node)

    def _takes_state_already(self, read: Read) -> bool:
        """True for the new half of a half-migrated pair, and for a mere `is None` test."""
        usage = read.usage
        if usage.is_type_tested:
            if usage.state_loads and self._loads_into_same_class(read):
                return True
            raise Decline(
                f"the code at {where(read.node)} tests what kind of file it got", read.node
            )
        is_indexed = usage.items and any(is_indexable(self.project, e) for e in read.entries)
        if usage.needs_object or usage.unclear or is_indexed or not usage.is_complete:
            if usage.state_loads or (usage.as_data and "items" in usage.members):
                what = f"what is loaded at {where(read.node)}"
                raise Decline(f"{what} is used both as an object and as a state_dict", read.node)
            self._require_evident(read)
            return False
        if not read.keys and not (
            usage.state_loads or usage.as_data or usage.members or usage.items
        ):
            # Nothing here uses it, but an importer or an interactive session may.
            return target_of(read.node) is None
        return not usage.items or any(isinstance(key, str) for key in usage.items)

    def _loads_into_same_class(self, read: Read) -> bool:
        """Whether a load that takes both forms restores all that these saves would lose."""
        saved = {origin(core.value) for entry in read.entries for core in entry.built}
        receivers = (
            c.func.value for c in read.usage.state_loads if isinstance(c.func, ast.Attribute)
        )
        found = [core.value for node in receivers for core in cores_of(self.project, node)]
        built = [
            value for value in found if isinstance(value, Instance) or role_of(self.project, value)
        ]
        spelt = [{ast.unparse(n) for n in nodes if n} for nodes in (saved, map(origin, built))]
        if spelt[0] != spelt[1]:
            return False
        restorer = Restorer(self.project, read, self._recipes, [], [read])
        return any(map(restorer.needs_only_weights, restorer.recipes))

    def _require_evident(self, read: Read) -> None:
        """A rewrite that expects weights would mistake any other dict for them."""
        if read.usage.needs_object or read.keys:
            return
        for pair in self.pairing.pairs:
            if pair.load in read.loads and not pair.save.entries:
                raise Decline(
                    f"it is unclear whether {where(read.node)} loads this file", read.node
                )

    def _require_single_reads(self, reads: list[Read]) -> None:
        counts = Counter(
            (load, read.keys)
            for read in reads
            if not read.usage.only_needs_state
            for load in read.loads
        )
        for read in reads:
            if any(counts[load, read.keys] > 1 for load in read.loads):
                what = f"`{brief(read.node)}` ({where(read.node)})"
                raise Decline(
                    f"{what} is read in several places, which share one object", read.node
                )

    def _recipes(self, entries: list[Entry]) -> list[Recipe]:
        project, role = self.project, entries[0].role
        points = [s.node for s in self.pairing.saves if s.entries]
        points += [pair.load.node for pair in self.pairing.pairs if pair.save.entries]
        barriers = noting(project, points).relevant
        return recipes_of(project, entries, barriers, lambda node: is_held(project, role, node))

    def _restoration(
        self, read: Read, earlier: list[Restoration], together: list[Read]
    ) -> Restoration:
        values = [core.value for entry in read.entries for core in entry.built]
        restorer = Restorer(self.project, read, self._recipes, earlier, together)
        if not restorer.recipes:
            if alike := self._built_alike(read, earlier, together):
                return alike
            made = [each.node for value in values for each in constructions(self.project, value)]
            names = sorted({f"`{class_name(value)}`" for value in values})
            what = (
                " or ".join(names[:3])
                if len(set(map(class_of, values))) > 1
                else f"{names[0]}, built in several ways"
            )
            raise Decline(
                f"the file that {where(read.node)} loads may hold {what}, as chosen at run time, "
                "and a state_dict doesn't say which",
                made[-1],
            )
        return restorer.restoration()

    def _built_alike(
        self, read: Read, earlier: list[Restoration], together: list[Read]
    ) -> Restoration | None:
        """A model may be built in several places, if the same code would restore each of them."""
        found = []
        for entry in _one_by_one(read.entries) if read.role is Role.MODEL else ():
            alone = replace(read, entries=[entry], is_read_back=False)
            try:
                restorer = Restorer(self.project, alone, self._recipes, earlier, together)
                found.append(restorer.restoration())
            except Decline:
                return None
        codes = [(each.node, each.name, each.build, each.load, each.sizes) for each in found]
        is_alike = found and all(code == codes[0] for code in codes)
        return replace(found[0], read=read) if is_alike else None

    def _require_nothing_dropped(self, entry: Entry) -> None:
        """No load here would notice, but what isn't saved is gone for good."""
        for core in entry.built if entry.role is Role.MODEL else ():
            if not constructions(self.project, core.value):
                continue
            alone = replace(entry, built=[core])
            for recipe in self._recipes([alone])[:1]:
                require_registered(self.project, recipe.workings)
                require_repeatable(self.project, recipe.workings)
                assigned = [c for c in recipe.history.changes if c.node in _stores_in(recipe)]
                for change in (*recipe.changes, *assigned):
                    if change.loss in (Loss.ATTRIBUTE, Loss.LAYERS):
                        raise Decline(str(change), change.node)

    def _require_no_sharing(self, migration: Migration) -> None:
        """One pickle keeps what two of its entries share as one; two constructors would not."""
        models = [each for each in migration.restorations if each.read.role is Role.MODEL]
        for first, second in permutations(models, 2):
            if set(first.read.loads) & set(second.read.loads):
                if (first.is_rebuilt or second.is_rebuilt) and self._overlap(first, second):
                    what = f"the models at {where(first.node)} and {where(second.node)}"
                    raise Decline(f"{what} share a layer, which would become two", second.node)
        for entry in (entry for each in models for entry in each.read.entries):
            for node in (n for container in entry.containers for n in ast.walk(container)):
                is_view = last_name(node) in ("parameters", "named_parameters", "weight", "bias")
                if is_view and isinstance(node, ast.Attribute) and not _is_copied(node):
                    what = f"`{brief(node)}` ({where(node)}) is saved beside the model"
                    raise Decline(f"{what}, and would no longer be a part of it", node)

    def _overlap(self, first: Restoration, second: Restoration) -> bool:
        if any(_is_copied(e.node) for each in (first, second) for e in each.read.entries):
            return False
        ones, others = (
            [r.workings for e in _one_by_one(each.read.entries) for r in self._recipes([e])[:1]]
            for each in (first, second)
        )
        shared = (c for a in ones for b in others for c in b.outer_calls if c in a.calls)
        return any(builds_model(self.project, call) for call in shared)

    def _moved_into_helpers(self, restorations: list[Restoration]) -> list[Restoration]:
        """A function that loads one kind of model for all its callers should restore it itself."""
        kept: dict[object, Restoration] = {}
        for each in restorations:
            inner = each.read.loads[0].node
            callers = [load for load in self.pairing.loads if load.node is inner]
            peers = [r for r in restorations if any(load in callers for load in r.read.loads)]
            is_uniform = len(peers) == len(callers) and all(
                not r.target and not r.read.keys and not r.peeled and r.name == each.name
                for r in peers
            )
            if (
                inner is not each.node
                and is_uniform
                and len({load.node for load in each.read.loads}) == 1
            ):
                entries = list({e: None for r in peers for e in r.read.entries})
                read = Read(inner, (), usage_of(self.project, [inner]), callers, entries, False)
                try:
                    moved = Restorer(self.project, read, self._recipes, [], [read]).restoration()
                except Decline:
                    moved = each
                each = moved
            kept[each.node, each.read.keys] = each
        return list(kept.values())


def _one_by_one(entries: list[Entry]) -> list[Entry]:
    return [replace(entry, built=[core]) for entry in entries for core in entry.built]


def _lists_keys(node: ast.expr) -> bool:
    owner = parent(node)
    if isinstance(owner, ast.Call):
        return dotted(owner.func) in ("len", "list", "set", "sorted")
    return isinstance(owner, ast.For | ast.comprehension)


def _by_load(reads: list[Read]) -> list[list[Read]]:
    sets: list[list[Read]] = []
    for read in reads:
        touching = [s for s in sets if any(set(each.loads) & set(read.loads) for each in s)]
        sets = [*(s for s in sets if s not in touching), [*chain(*touching), read]]
    return sets


def _is_copied(node: ast.expr) -> bool:
    around = (each for each in (node, *ancestors(node)) if isinstance(each, ast.Call))
    return any(last_name(call.func) in ("deepcopy", "clone", "detach", "sum") for call in around)


def _stores_in(recipe: Recipe) -> set[ast.AST]:
    return {node for statement in recipe.setup for node in ast.walk(statement)}
