"""`np.load(path)` and `group[key]` give an array or a handle, as the file has it. Which is it?"""

import ast
import re

from fixit_pickle.analysis.flow.strings import patterns_of
from fixit_pickle.analysis.flow.values import Built
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import last_name, parent
from fixit_pickle.analysis.syntax.scopes import scope_of

from .literals import may_be_text
from .uses import OTHER, HandleUses, uses_of

_ARRAY_SUFFIXES = (".npy", ".pkl", ".pickle")
_ONLY_ON_ARCHIVES = frozenset({"files", "close", "keys", "f", "__enter__"})
_NOT_ON_ARCHIVES = frozenset("shape dtype item astype reshape sort pop update __setitem__".split())
_NOT_ON_HDF5 = frozenset({"reshape", "tolist", "mean", "max", "sum", "T", "__setitem__", OTHER})
_ONLY_ON_GROUPS = frozenset({"keys", "values", "items"})
_NAME_OF_A_NAME = re.compile(r"(key|name|split|mode|phase|field|group|subset|partition)$")


def is_npz_path(project: Project, call: ast.expr) -> bool:
    return any(text.endswith(".npz") for text in _path_texts(project, call))


def is_archive(project: Project, call: ast.expr) -> bool:
    # Our helper keeps what it has loaded only if that is plain data.
    if "LazyFile" in getattr(scope_of(call).owner_class, "name", ""):
        return False
    if is_npz_path(project, call):
        return True
    if any(text.endswith(_ARRAY_SUFFIXES) for text in _path_texts(project, call)):
        return False
    uses = uses_of(project, call)
    return not _has_any(uses, _NOT_ON_ARCHIVES) and (
        _has_any(uses, _ONLY_ON_ARCHIVES) or _is_indexed_by_name(project, uses)
    )


def names_member(project: Project, lookup: ast.Subscript, holders: list[ast.expr]) -> bool:
    """`holders` make what is indexed, which is an h5py group or dataset."""
    key = lookup.slice
    if isinstance(key, ast.Slice | ast.Tuple):
        return False
    if may_be_text(project, key):
        return True
    if _has_any(uses_of(project, lookup), _NOT_ON_HDF5):
        return False
    for uses in (uses_of(project, holder) for holder in holders):
        if _is_indexed_by_name(project, uses) or _has_any(uses, _ONLY_ON_GROUPS):
            return True
        # Iterating a group gives its names; nobody indexes a dataset with its own rows.
        loops = (parent(use.node) for use in uses.certain if use.action == "__iter__")
        if last_name(key) in {last_name(n.target) for n in loops if hasattr(n, "target")} - {""}:
            return True
    is_open = not any(isinstance(value, Built) for value in project.flow.values(key))
    return is_open and bool(_NAME_OF_A_NAME.search(last_name(key)))


def _has_any(uses: HandleUses, actions: frozenset[str]) -> bool:
    return any(use.action in actions for use in uses.certain)


def _path_texts(project: Project, call: ast.expr) -> list[str]:
    if not isinstance(call, ast.Call):
        return []
    arguments = [*call.args[:1], *(k.value for k in call.keywords if k.arg == "file")]
    return [text for each in arguments for text in patterns_of(project, each)]


def _is_indexed_by_name(project: Project, uses: HandleUses) -> bool:
    lookups = (parent(use.node) for use in uses.certain if use.action == "__getitem__")
    return any(isinstance(n, ast.Subscript) and may_be_text(project, n.slice) for n in lookups)
