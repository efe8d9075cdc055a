"""Whether the keys of a wrapped model must keep the wrapper's prefix, as a load expects it."""

import ast

from fixit_pickle.analysis.library.checkpoints import MODEL_WRAPPERS
from fixit_pickle.analysis.project import Project

from .groups import Group, Read
from .objects import Decline, cores_of, where


def keeps_prefix(project: Project, group: Group, objects: list[Read]) -> bool:
    wanted: dict[bool, ast.expr] = {False: objects[0].node} if objects else {}
    for read in group.reads:
        prefixes = {prefix for entry in read.entries for prefix in entry.prefixes}
        if read in objects or prefixes == {()}:
            continue
        for call in read.usage.state_calls:
            peeled = ast.unparse(call.func).split(".")[:-1]
            is_bare = len(prefixes) == 1 and tuple(peeled[-len(min(prefixes)) :]) == min(prefixes)
            if not is_bare and peeled[-1] in MODEL_WRAPPERS.values():
                raise Decline(f"the keys that {where(call)} expects depend on its wrappers", call)
            wanted[not is_bare] = call
        for call in read.usage.state_loads:
            assert isinstance(call.func, ast.Attribute)
            theirs = {core.prefix for core in cores_of(project, call.func.value)}
            if theirs not in (prefixes, {()}):
                raise Decline(f"the keys that {where(call)} expects depend on its wrappers", call)
            wanted[theirs == prefixes] = call
    if len(wanted) > 1:
        what = f"{where(wanted[True])} expects the wrapper's prefix on the keys"
        raise Decline(f"{what}, and {where(wanted[False])} does not", wanted[True])
    return True in wanted
