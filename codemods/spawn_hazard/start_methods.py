"""A start method that does not exist on Windows."""

import ast
from collections.abc import Iterator

from fixit_pickle.analysis.flow.values import constants
from fixit_pickle.analysis.library.boundaries import START_METHOD_CHOICES
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import ancestors, last_name
from fixit_pickle.engine.rule import Finding

_POSIX_ONLY = {"fork", "forkserver"}
_PLATFORM_TESTS = {"platform", "system", "name", "get_all_start_methods", "hasattr", "uname"}


def forced_start_methods(project: Project) -> Iterator[Finding]:
    if not any(map(project.mentioning, _POSIX_ONLY)):
        return
    for name, slot in START_METHOD_CHOICES.items():
        for invocation in project.callers.of_library(name):
            flow = project.calls.argument(invocation, slot).flow
            methods = list(constants(flow))
            is_forced = methods and len(methods) == len(flow) and _POSIX_ONLY.issuperset(methods)
            if is_forced and not _depends_on_platform(invocation.node):
                yield Finding(
                    invocation.node,
                    f"This forces the start method {methods[0]!r}, which Windows does not have.",
                    advice="Leave the choice to the platform, or use 'spawn', which works "
                    "everywhere. Try it first with `fixit-pickle verify`: the code may rely on it.",
                    kind="start-method",
                )


def _depends_on_platform(call: ast.expr) -> bool:
    for owner in ancestors(call):
        if isinstance(owner, ast.If | ast.IfExp):
            words = {last_name(node) for node in ast.walk(owner.test)}
            if words & _PLATFORM_TESTS or any(
                "windows" in w.lower() or "linux" in w.lower() for w in words
            ):
                return True
        elif isinstance(owner, ast.Try):
            caught = {
                last_name(n)
                for h in owner.handlers
                for n in ast.walk(h.type or ast.Name("Exception"))
            }
            if caught & {"ValueError", "Exception"}:
                return True
    return False
