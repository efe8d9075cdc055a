"""An edit as plain data, and the two ways in which one can fail."""

import ast
from enum import Enum, auto
from typing import Any, NamedTuple


class Unsafe(Exception):
    """An edit cannot be made here. The fix is withdrawn, and the message becomes its advice."""

    def __init__(self, reason: str, node: ast.AST | None = None) -> None:
        """`node` is the code that stands in the way."""
        super().__init__(reason)
        self.node = node


class Overlap(Exception):
    """Another fix has edited this code. This one waits for the next round."""


class Action(Enum):
    """In the order in which those of one node are carried out."""

    # These give another node for a node.
    RENAME = auto()
    PARAMETERS = auto()
    DECORATE = auto()
    ADD_ARGUMENT = auto()
    REDIRECT = auto()
    LIST = auto()
    REPLACE_ENTRY = auto()
    REPLACE = auto()
    WRAP = auto()
    # These give other lines for a statement's lines.
    SPLIT = auto()
    SPACE = auto()
    IMPORT = auto()
    DEFINE = auto()
    BEFORE = auto()
    AFTER = auto()
    INSTEAD = auto()
    REMOVE = auto()
    GUARD = auto()
    GUARDED = auto()

    @property
    def is_of_lines(self) -> bool:
        return self.value >= Action.SPLIT.value


class Edit(NamedTuple):
    action: Action
    node: ast.AST
    arguments: tuple[Any, ...] = ()


# Stands in a template for a node of the file, with its own edits.
PART = "_fixit_pickle_part_"
