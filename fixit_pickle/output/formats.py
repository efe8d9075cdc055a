"""A report in each of `check`'s formats, with paths from where that format's reader stands."""

from ..engine.registry import installed_rules
from ..engine.report import Report
from ..source.project_root import working_folder
from ..source.worktree import top_of


def for_terminal(report: Report) -> Report:
    """Paths that an editor can open from here, unless the project is somewhere else altogether."""
    here = working_folder()
    if report.root.is_relative_to(here) or here.is_relative_to(report.root):
        return report.relative_to(here)
    return report


def json_text(data: object) -> str:
    import json

    # CI obeys `##[name]` even within a string.
    return json.dumps(data, indent=2).replace("##", "#\\u0023")


def as_json(report: Report) -> str:
    from .json_report import report_data

    return json_text(report_data(report))


def as_sarif(report: Report) -> str:
    from importlib.metadata import version

    from .sarif import sarif_log

    log = sarif_log(_for_host(report), installed_rules(), version("fixit-pickle"))
    return json_text(log)


def as_github(report: Report) -> str:
    from .annotations import annotations

    return "\n".join(annotations(_for_host(report)))


def _for_host(report: Report) -> Report:
    """A code host finds a file by its path in the repository."""
    return report.relative_to(top_of(report.root) or report.root)
