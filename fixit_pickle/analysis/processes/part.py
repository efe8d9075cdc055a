"""The base of this layer's parts, which may ask the whole project."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..flow.memo import Part

if TYPE_CHECKING:
    from ..project import Project


class ProcessPart(Part):
    project: Project
