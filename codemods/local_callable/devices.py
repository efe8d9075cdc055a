"""A forked loader worker can ignore a model on the GPU. Bound to its function, it is pickled."""

import ast

from fixit_pickle.analysis.flow.gaps import Cause, Gap, inherit, watched
from fixit_pickle.analysis.flow.roles import role_of
from fixit_pickle.analysis.flow.values import origin
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.library.checkpoints import Role
from fixit_pickle.analysis.processes.crossings import Shipment
from fixit_pickle.analysis.processes.pickling import Held
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import call_of, constant_key, member_of
from fixit_pickle.analysis.syntax.scopes import Scope, where
from fixit_pickle.engine.rule import Unsafe


def check_no_model_on_device(project: Project, closure: Scope, name: str) -> None:
    if move := moved_model(project, closure, name):
        raise Unsafe(
            f"Binding `{name}` would send every worker the model that {where(move)} moves "
            "to a device, and Windows can't share CUDA tensors. Put what the function "
            "needs into variables of their own, then run this again."
        )


def moved_model(project: Project, closure: Scope, name: str) -> ast.expr | None:
    """Where a model that a loader's function captures is moved to a device."""
    sent = project.pickling.of(closure.node)
    loader = next((each.shipment for each in sent if each.shipment.kind is Kind.LOADER), None)
    reads = [read for read in closure.free_reads() if read.id == name]
    if not loader or not reads:
        return None
    # A model that too tangled a trail hides makes a spawned worker fail, as it does today.
    given = watched(lambda: project.flow.values(reads[0])).so_far
    captured = loader._replace(flow=given, is_dataset=False)
    gaps: list[tuple[Shipment, Gap]] = []
    for each in project.pickling.held_by([captured], gaps):
        made = origin(each.value)
        if made and each.held is not Held.CLASS and role_of(project, each.value) is Role.MODEL:
            uses = project.uses.of_itself(made).in_repository()
            if move := next(filter(_moves_to_device, uses), None):
                return move
    inherit(next((gap for _, gap in gaps if gap.cause is Cause.UNREAD), None))
    return None


def _moves_to_device(use: ast.expr) -> bool:
    member = member_of(use)
    call = call_of(member) if member and member.attr in ("cuda", "to") else None
    return call is not None and "cpu" not in map(constant_key, ast.walk(call))
