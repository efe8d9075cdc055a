"""Which saves may have written the file that a load reads."""

import ast
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from fixit_pickle.analysis.flow.containers import is_container, is_mapping
from fixit_pickle.analysis.flow.roles import role_of
from fixit_pickle.analysis.flow.strings import ANY
from fixit_pickle.analysis.flow.values import Instance, Value, is_unknown
from fixit_pickle.analysis.library.checkpoints import (
    DATA_MEMBERS,
    LOAD_PATH,
    MEMBERS,
    MODEL_WRAPPERS,
    SAVE_PATH,
    Role,
)
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import Key, constant_key, last_name
from fixit_pickle.analysis.syntax.scopes import Module, module_of, scope_of
from fixit_pickle.source.file import Skipped

from .loads import Load, Usage, nodes_at, usage_of
from .objects import class_of, is_state_dict
from .paths import PathMatch, best_match, is_literal, spellings
from .saves import Save, WholeObject

_LOAD_IN_TEXT = re.compile(r"^[^#\n]*?(load_state_dict\(\s*)?\b(?:torch|th|t|T)\.load\((.*)", re.M)
_LAST_LITERAL = re.compile(r"""(['"])([^'"]*\.\w+)\1\s*[,)]""")


class Pair(NamedTuple):
    save: Save
    load: Load
    # Whether more than an unknown path speaks for it, and no other save is likelier.
    is_evident: bool


class Pairing:
    def __init__(self, project: Project, saves: list[Save], loads: list[Load]) -> None:
        self.project, self.saves, self.loads = project, saves, loads
        self._folders: dict[Module, set[str]] = {}
        self._readers: dict[Save, list[Load]] = {}

    @cached_property
    def pairs_of(self) -> dict[Load, list[Pair]]:
        return {load: list(self._pairs_of(load)) for load in self.loads}

    @cached_property
    def pairs(self) -> list[Pair]:
        return [pair for pairs in self.pairs_of.values() for pair in pairs]

    def readers(self, save: Save) -> list[Load]:
        """The likely loads of a file, and any other that may read it and use what it holds."""
        if save not in self._readers:
            pairs = (pair for pair in self.pairs if pair.save is save)
            likely = {
                p.load for p in pairs if p.is_evident or not self._reads_no_entry(save, p.load)
            }
            found = [each for each in self.loads if each in likely or self._may_read(save, each)]
            # One that is tried on the same path, as in `try` and `except`, must behave as before.
            paths = set(map(_spelt_path, found))
            self._readers[save] = [
                each for each in self.loads if _spelt_path(each) in paths or each in found
            ]
        return self._readers[save]

    def _reads_no_entry(self, save: Save, load: Load) -> bool:
        """Whether it takes none of a checkpoint's keys, and so reads some other file."""
        usage = usage_of(self.project, load.nodes[-1:])
        if (
            not save.entries
            and save.keys.isdisjoint(usage.items)
            and load.patterns != save.patterns
        ):
            return True
        is_named = not any(pattern.endswith(ANY) for pattern in load.patterns)
        is_keyed = any(isinstance(key, str) for key in save.keys)
        matches = (
            max(best_match(save.patterns, each) for each in load.patterns) > PathMatch.POSSIBLE
        )
        return (
            is_named
            and is_keyed
            and usage.is_complete
            and not (usage.items or usage.members or matches)
        )

    def _may_read(self, save: Save, load: Load) -> bool:
        if not any(best_match(save.patterns, pattern) for pattern in load.patterns):
            return False
        usage = usage_of(self.project, load.nodes[-1:])
        # A tool in another folder may be given any file that has no likelier writer.
        is_taken = any(
            pair.is_evident or (pair.save.entries and self._are_related(pair.save, load))
            for pair in self.pairs_of[load]
        )
        if (is_taken and not self._are_related(save, load)) or not self._fits(save, load, usage):
            return False
        wanted = usage.items.keys() - {None}
        if self._reads_whole(save, load) or (wanted and wanted <= save.keys):
            return True
        if is_taken or usage.state_loads or usage.items:
            return False
        if usage.as_data:
            # It goes through a checkpoint's entries.
            return "items" in usage.members and self._are_related(save, load)
        return bool(usage.unclear and save.entries)

    def _pairs_of(self, load: Load) -> Iterator[Pair]:
        usage = usage_of(self.project, load.nodes[-1:])
        chosen: dict[Save, PathMatch] = {}
        for pattern in sorted(load.patterns):
            for save, match in self._writers(load, usage, pattern).items():
                chosen[save] = max(match, chosen.get(save, match))
        if not chosen:
            # Nothing writes that name, so somebody may have renamed one of these files.
            near = (
                s for s in self.saves if (s.entries or s.foreign) and self._are_related(s, load)
            )
            fitting = (s for s in near if self._fits(s, load, usage) and self._needs(s, load))
            chosen = dict.fromkeys(fitting, PathMatch.NONE)
        alike = [save for save in chosen if self._spelt_alike(save, load)]
        if alike and not any(save.entries for save in alike):
            # A cache of data, whose path comes from a flag of its own.
            is_other = (s for s, m in chosen.items() if m <= PathMatch.POSSIBLE and s.entries)
            for save in [s for s in is_other if not self._reads_whole(s, load)]:
                del chosen[save]
        ranks = {s: self._rank(s, load, usage, m, s in alike) for s, m in chosen.items()}
        for save, rank in ranks.items():
            is_evident = any(rank[:3]) and rank == max(ranks.values())
            yield Pair(save, load, is_evident)

    def _rank(
        self, save: Save, load: Load, usage: Usage, match: PathMatch, is_alike: bool
    ) -> tuple[int, ...]:
        """First what would show that they belong together, then how near they are."""
        wanted = {key for key in usage.items if isinstance(key, str)}
        shared = wanted & (self._keys_of(save) or set())
        writers, readers = (
            {module_of(node) for node in nodes} for nodes in (save.callers, load.nodes)
        )
        is_beside = any(
            posixpath.dirname(a.path) == posixpath.dirname(b.path) for a in writers for b in readers
        )
        # A key as common as "model" says little about a file that is saved in another folder.
        is_telling = 2 * len(shared) > len(wanted) and (is_beside or len(shared) > 2)
        named = match if match >= PathMatch.SIMILAR else 0
        return named, len(shared) * is_telling, is_alike, bool(writers & readers), is_beside

    def _writers(self, load: Load, usage: Usage, pattern: str) -> dict[Save, PathMatch]:
        matches = {s: m for s in self.saves if (m := best_match(s.patterns, pattern))}
        near = {s: m for s, m in matches.items() if self._are_related(s, load)}
        fitting = {s: m for s, m in near.items() if self._fits(s, load, usage)}
        if not any(match >= PathMatch.SIMILAR for match in fitting.values()):
            # The name outweighs a use that doesn't fit, and a folder that seems unrelated.
            named = {s: m for s, m in (near or matches).items() if m >= PathMatch.SIMILAR}
            if not any(save.entries for save in fitting):
                fitting = named or fitting
            else:
                fitting |= {s: m for s, m in named.items() if s.entries}
        if not fitting and (usage.needs_object or usage.items):
            far = (s for s in matches if s.entries and self._fits(s, load, usage))
            fitting = {s: matches[s] for s in far if self._reads_whole(s, load)}
        if not fitting:
            return {}
        best = max(fitting.values())
        enough = best if is_literal(pattern) else min(best, PathMatch.SIMILAR)
        classes = {c for s, m in fitting.items() if m >= enough for c in _classes(s)}
        return {s: m for s, m in fitting.items() if m >= enough or _classes(s) & classes}

    def _reads_whole(self, save: Save, load: Load) -> bool:
        places = (nodes_at(self.project, load, entry.keys) for entry in save.entries)
        usages = [usage_of(self.project, nodes) for nodes in places]
        return any(
            usage.needs_object or usage.members.keys() - DATA_MEMBERS - {"keys"} for usage in usages
        )

    def _needs(self, save: Save, load: Load) -> bool:
        """Whether it takes something out that would come in another form."""
        others = (each.keys for each in save.foreign if each.keys)
        return self._reads_whole(save, load) or any(nodes_at(self.project, load, k) for k in others)

    def _spelt_alike(self, save: Save, load: Load) -> bool:
        if not {module_of(n) for n in save.callers} & {module_of(n) for n in load.nodes}:
            return False
        written, read = (
            spellings(self.project, self.project.calls.argument(invocation, slot).flow)
            for invocation, slot in ((save.invocation, SAVE_PATH), (load.invocation, LOAD_PATH))
        )
        return bool(read) and read == written and save.patterns >= load.patterns

    def _fits(self, save: Save, load: Load, usage: Usage) -> bool:
        """Whether the load's code would work on what the save writes."""
        if bare := [entry for entry in save.entries if not entry.keys]:
            return any(self.suits(entry, usage) for entry in bare)
        if any(map(is_unknown, save.flow)) and not save.entries:
            return True
        if usage.needs_object and not usage.is_type_tested:
            return any(isinstance(value, Instance) for value in save.flow)
        keys = self._keys_of(save)
        if keys is None:
            is_state = all(map(is_state_dict, save.flow))
            return not is_state or not any(_is_plain_word(key) for key in usage.items)
        wanted = {key for key, nodes in usage.items.items() if key is not None and nodes}
        if wanted:
            return bool(wanted & keys) and all(self._entry_fits(e, load) for e in save.entries)
        return not usage.state_loads and not (usage.as_data and "items" not in usage.members)

    def _entry_fits(self, entry: WholeObject, load: Load) -> bool:
        usage = usage_of(self.project, nodes_at(self.project, load, entry.keys))
        return self.suits(entry, usage)

    def suits(self, entry: WholeObject, usage: Usage) -> bool:
        if usage.is_type_tested:
            return True
        if (usage.as_data or usage.state_loads) and not usage.needs_object:
            return False
        if any(isinstance(key, str) for key in usage.items) and not usage.needs_object:
            return is_indexable(self.project, entry)
        return any(
            all(self._has_member(entry, core.value, name) for name in usage.members)
            for core in entry.built
        )

    def _has_member(self, entry: WholeObject, value: Value, name: str) -> bool:
        if name in MEMBERS[entry.role] or name.startswith("__"):
            return True
        if entry.role is not Role.MODEL:
            return (
                isinstance(value, Instance) or name not in MEMBERS[Role.MODEL] | MEMBERS[Role.EMA]
            )
        if name in MODEL_WRAPPERS.values() or not role_of(self.project, value):
            return True
        if name in MEMBERS[Role.EMA] | MEMBERS[Role.OPTIMIZER] or isinstance(value, Instance):
            return self._defines(value, name)
        return True

    def _defines(self, value: Value, name: str) -> bool:
        """Generously: an attribute may be set from outside, or by a library's base class."""
        project = self.project
        if project.references.attribute_stores(name):
            return True
        if not isinstance(value, Instance):
            return False
        cls = value.cls.scope
        if project.classes.lookup(cls, name) or project.classes.lookup(cls, "__getattr__"):
            return True
        if project.classes.library_bases(cls) != ["torch.nn.Module"]:
            return name not in MEMBERS[Role.EMA]
        # `register_buffer("name", ...)`, `add_module` or `setattr`.
        return any(
            call.args and name in map(constant_key, call.args[:2])
            for base in project.classes.mro(cls)
            for scope in base.walk()
            for call in scope.calls
        )

    def _keys_of(self, save: Save) -> set[Key] | None:
        """None unless it is a dict or tuple whose keys are spelt out."""
        is_sequence = any(is_container(value) and not is_mapping(value) for value in save.flow)
        return save.keys if save.keys - {None} or is_sequence else None

    def _are_related(self, save: Save, load: Load) -> bool:
        """False for two projects that only share a repository."""
        places = [[save.node, *(entry.node for entry in save.entries)], load.nodes]
        first, second = ({module_of(node) for node in nodes} for nodes in places)
        return any(self._share_code(a, b) for a in first for b in second)

    def _share_code(self, first: Module, second: Module) -> bool:
        outer, inner = sorted((posixpath.dirname(m.path) for m in (first, second)), key=len)
        if not outer or f"{inner}/".startswith(f"{outer}/"):
            return True
        return bool(self._folders_used(first) & self._folders_used(second))

    def _folders_used(self, module: Module) -> set[str]:
        if module not in self._folders:
            imported = (
                m for a in module.index.aliases for m in self.project.imports.imported_by(a)
            )
            folders = [posixpath.dirname(m.path) for m in (module, *imported)]
            for folder in folders:
                # A package counts as a whole.
                above = posixpath.dirname(folder)
                if f"{above}/__init__.py" in self.project.modules:
                    folders.append(above)
            self._folders[module] = set(folders)
        return self._folders[module]

    def unreadable_reader(self, save: Save) -> Skipped | None:
        """A file that could not be parsed, and whose text may load this save."""
        for skipped in self.project.tree.unread:
            if not self._may_reach(skipped.path, save):
                continue
            if skipped.text is None:
                return skipped
            for into_state, rest in _LOAD_IN_TEXT.findall(skipped.text):
                literal = _LAST_LITERAL.search(rest)
                name = re.sub(r"\{[^}]*\}|%\w+", ANY, literal[2]) if literal else ""
                if (not into_state or "state_dict()" in rest) and best_match(
                    save.patterns, ANY + name
                ):
                    return skipped
            if self._calls_load_helper(skipped.text, save):
                return skipped
        return None

    def _may_reach(self, path: str, save: Save) -> bool:
        folder, here = posixpath.dirname(path), posixpath.dirname(module_of(save.node).path)
        has_own_saves = any(
            posixpath.dirname(module_of(each.node).path) == folder for each in self.saves
        )
        return folder == here or not has_own_saves

    def _calls_load_helper(self, text: str, save: Save) -> bool:
        helpers = {
            last_name(node.func)
            for pair in self.pairs
            if pair.save is save
            for node in pair.load.nodes[1:]
            if isinstance(node, ast.Call)
        }
        return any(re.search(rf"\b{name}\(", text) for name in helpers if name)


def is_indexable(project: Project, entry: WholeObject) -> bool:
    """Whether `model["name"]` works."""
    for value, _, _ in entry.built:
        names = [getattr(value, "name", "")]
        if isinstance(value, Instance):
            if project.classes.lookup(value.cls.scope, "__getitem__"):
                return True
            names = project.classes.library_bases(value.cls.scope)
        if any(name.endswith("Dict") for name in names):
            return True
    return False


def _classes(save: Save) -> set[object]:
    return {class_of(core.value) for entry in save.entries for core in entry.built}


def _is_plain_word(key: Key) -> bool:
    """Not the key of a tensor in a state_dict, as far as one can tell."""
    return isinstance(key, str) and "." not in key and key not in ("weight", "bias")


def _spelt_path(load: Load) -> object:
    call = load.node
    is_spelt = isinstance(call, ast.Call) and call.args and len(load.nodes) == 1
    return (
        (scope_of(call), load.patterns, ast.dump(load.invocation.arguments[0].node))
        if is_spelt
        else load
    )
