"""Repairs "can't pickle" failures in training code that was written for fork.

The names in `__all__`, and those of `fixit_pickle.plugin`, are the whole public API.
"""

# Import nothing here: under `python -m`, the user's repository is still first on sys.path.
TYPE_CHECKING = False

__all__ = [
    "Applied",
    "Diagnostic",
    "HalfWay",
    "Place",
    "Plan",
    "Refusal",
    "Report",
    "apply",
    "check",
    "plan",
]

if TYPE_CHECKING:
    from .api import Applied, Diagnostic, HalfWay, Place, Plan, Refusal, Report, apply, check, plan
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
