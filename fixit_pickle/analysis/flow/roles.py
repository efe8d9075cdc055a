"""Whether a value is a model, an optimizer or the like."""

from ..library.checkpoints import Role, role_of_library
from ..syntax.scopes import Scope
from .layer import FlowLayer
from .values import Instance, Made, Value


def role_of(project: FlowLayer, value: Value) -> Role | None:
    if isinstance(value, Instance):
        return role_of_class(project, value.cls.scope)
    return role_of_library(value.name) if isinstance(value, Made) else None


def role_of_class(project: FlowLayer, cls: Scope) -> Role | None:
    return next(filter(None, map(role_of_library, project.classes.library_bases(cls))), None)
