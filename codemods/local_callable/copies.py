"""deepcopy shares what a closure reads, but would copy what is bound in its place."""

import ast

from fixit_pickle.analysis.behaviour.mutations import certain
from fixit_pickle.analysis.flow.gaps import watched
from fixit_pickle.analysis.flow.roles import role_of
from fixit_pickle.analysis.flow.values import Instance, Invocation, Made, invocation_of, origin
from fixit_pickle.analysis.library.boundaries import Kind
from fixit_pickle.analysis.processes.crossings import Shipment
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import brief, call_taking, last_name, member_of
from fixit_pickle.analysis.syntax.scopes import Scope, method_of_self, module_of, scope_of, where
from fixit_pickle.engine.rule import Unsafe

_AS_METHOD = "If it should read the copy, make it a method."


def check_copies(project: Project, code: Scope, captures: list[str]) -> None:
    reads = [r for r in code.captured_reads() if r.id in captures or method_of_self(r)]
    shared = [
        read
        for read in reads
        if (read.id in captures and method_of_self(read)) or _may_be_trained(project, read)
    ]
    if shared and any(each.shipment.is_up_to_users for each in project.pickling.of(code.node)):
        raise Unsafe(
            f"In a deep copy of its model it reads the original's `{shared[0].id}`. {_AS_METHOD}"
        )
    methods = [method_of_self(read) or scope_of(code.node) for read in shared]
    for cls in dict.fromkeys(method.owner_class for method in methods if method.owner_class):
        for each in (cls, *project.classes.subclasses(cls)):
            for invocation in project.callers.constructions(each):
                for use in project.uses.of(invocation.node).in_repository():
                    if (call := call_taking(use.node)) and last_name(call.func) == "deepcopy":
                        raise Unsafe(
                            f"{where(call)} deep-copies its object, and the copy's function "
                            f"still reads the original today. {_AS_METHOD}"
                        )
    if project.mentioning("deepcopy"):
        with project.memo.task("what is copied"):
            reason = watched(lambda: _seen_to_share(project, code, reads)).so_far
        if reason:
            raise Unsafe(reason)


def _seen_to_share(project: Project, code: Scope, reads: list[ast.Name]) -> str | None:
    """Most deep copies are of settings that can't be followed, so only what is seen counts."""
    if not (calls := _deep_copies(project, code)):
        return None
    changing = next((read for read in reads if _changes(project, read, code)), None)
    if not changing or not (copy := _copy_of(project, code, calls)):
        return None
    return (
        f"{where(copy)} deep-copies what holds it. Today both go on sharing "
        f"`{brief(_subject(changing))}`, which changes. Build the second object anew."
    )


def _subject(read: ast.Name) -> ast.expr:
    """Of `self`, the attribute that is read."""
    return (member_of(read) if method_of_self(read) else None) or read


def _may_be_trained(project: Project, read: ast.Name) -> bool:
    """Whether it may be a model, a layer or a tensor."""
    return any(
        role_of(project, value) or getattr(value, "name", "").startswith("torch.")
        for value in project.flow.quick_values(_subject(read)).so_far
        if isinstance(value, Instance | Made)
    )


def _changes(project: Project, read: ast.Name, code: Scope) -> bool:
    subject, method, mutations = _subject(read), method_of_self(read), project.mutations
    if method and method.owner_class and isinstance(subject, ast.Attribute):
        stores = certain(mutations.of_attribute(method.owner_class, subject.attr))
        if any(scope_of(each.node).name != "__init__" for each in stores):
            return True
    return (
        _may_be_trained(project, read)
        or any(each.is_certain for each in mutations.at(subject))
        or bool(mutations.later_change(subject, code.node, only_certain=True))
    )


def _deep_copies(project: Project, code: Scope) -> list[Invocation]:
    """Without fuel, only those in the files through which the code is sent."""
    if not project.memo.has_run_out:
        return project.callers.of_library("copy.deepcopy")
    steps = (step for each in project.pickling.of(code.node) for step in each.steps())
    modules = dict.fromkeys((code.module, *(module_of(step.node) for step in steps)))
    calls = (call for module in modules for scope in module.index.scopes for call in scope.calls)
    return [invocation_of(call) for call in calls if last_name(call.func) == "deepcopy"]


def _copy_of(project: Project, code: Scope, calls: list[Invocation]) -> ast.AST | None:
    copies = [
        Shipment(Kind.PICKLE, call.node, "", flow)
        for call in calls
        for _, flow in project.calls.all_arguments(call)
    ]
    held = project.pickling.held_by(copies)
    return next((each.shipment.node for each in held if origin(each.value) is code.node), None)
