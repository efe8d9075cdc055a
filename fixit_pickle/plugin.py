"""All that a rule in another package may import. Other modules change without notice."""

from .analysis.flow.values import Function, Instance, Made, Step
from .analysis.processes.pickling import Pickled
from .analysis.project import Project
from .editing.editor import Editor, FileEditor
from .editing.edits import Unsafe
from .engine.rule import Finding, Fix, Rule, Severity

__all__ = [
    "Editor",
    "FileEditor",
    "Finding",
    "Fix",
    "Function",
    "Instance",
    "Made",
    "Pickled",
    "Project",
    "Rule",
    "Severity",
    "Step",
    "Unsafe",
]
