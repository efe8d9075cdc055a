"""Rules too simple to be in doubt, for testing the engine and the reports around them."""

import ast

from fixit_pickle.engine import registry
from fixit_pickle.plugin import Finding, Fix, Rule, Step


def _nodes(project, kind):
    for module in project.modules.values():
        assert module.index
        yield from (node for node in ast.walk(module.source.tree) if isinstance(node, kind))


def renaming(nodes, stage=0):
    def edit(editor):
        for node in nodes:
            editor.file(node).replace(node, "None")

    return Fix("Rename.", edit, stage)


def _check(project):
    """`bad` is fixed alone; all `tied` together, with every unreported `quiet`."""
    names = list(_nodes(project, ast.Name))
    quiet = [node for node in names if node.id == "quiet"]
    together = renaming([node for node in names if node.id == "tied"] + quiet)
    for node in names:
        if node.id == "bad":
            yield Finding(node, "is bad", fix=renaming([node]))
        elif node.id == "tied":
            yield Finding(node, "is tied", [Step(each, "read here") for each in quiet], together)
    for node in _nodes(project, (ast.Lambda, ast.FunctionDef)):
        yield Finding(node, "is a function", advice="Move it.")


TOY = Rule("toy", "finds a few names", _check)
OTHER = Rule("other", "finds nothing", lambda project: ())


def install(monkeypatch, *rules):
    monkeypatch.setattr(registry, "installed_rules", lambda: rules or (TOY, OTHER))
